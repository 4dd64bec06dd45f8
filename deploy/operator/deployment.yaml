apiVersion: apps/v1
kind: Deployment
metadata:
  name: installgate
  namespace: installgate-system
  labels:
    app.kubernetes.io/name: installgate
spec:
  # One leads; the other takes over without waiting for a pod to be scheduled.
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: installgate
      app.kubernetes.io/instance: installgate
  template:
    metadata:
      labels:
        app.kubernetes.io/name: installgate
        app.kubernetes.io/instance: installgate
    spec:
      serviceAccountName: installgate
      enableServiceLinks: false
      dnsPolicy: ClusterFirst
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: installgate
            app.kubernetes.io/instance: installgate
      # No runAsUser: OpenShift assigns one and refuses any other. Elsewhere the image's numeric user applies.
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: operator
        image: installgate
        imagePullPolicy: IfNotPresent
        args:
        - operator
        - --leader-elect
        - --listen=:8080
        - --log-format=text
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: RUST_LOG
          value: info
        ports:
        - name: http
          containerPort: 8080
        livenessProbe:
          httpGet: {path: /healthz, port: http}
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet: {path: /readyz, port: http}
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          requests:
            cpu: 50m
            memory: 64Mi
          # Up to four expression workers take 64 MiB each. No CPU limit: throttling would eat into their one second.
          limits:
            memory: 1Gi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        terminationMessagePolicy: FallbackToLogsOnError
