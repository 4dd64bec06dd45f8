{{- $annotations := deepCopy (.Values.podAnnotations | default dict) }}
{{- with .Values.healthScripts }}
{{- /* Scripts are read at start-up, so a change must replace the pods. */}}
{{- $_ := set $annotations "installgate.io/health-scripts" (toJson . | sha256sum) }}
{{- end }}
{{- $address := .Values.listen.address }}
{{- $ownPods := dict "matchLabels" (include "installgate.selector" . | fromYaml) }}
{{- $overNodes := dict "topologyKey" "kubernetes.io/hostname" "maxSkew" 1 "whenUnsatisfiable" "ScheduleAnyway" }}
{{- $confined := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "installgate.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "installgate.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  {{- if .Values.hostNetwork }}
  # A new pod cannot start beside an old one that holds the node's port.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels:
      {{- include "installgate.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "installgate.selector" . | nindent 8 }}
        {{- mergeOverwrite (include "installgate.version" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "installgate.serviceAccount" . }}
      enableServiceLinks: false
      {{- range $field := list "hostNetwork" "dnsPolicy" "imagePullSecrets" "priorityClassName" "nodeSelector" "affinity" "tolerations" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
      {{- range .Values.topologySpreadConstraints | default (list $overNodes) }}
      {{- set (deepCopy .) "labelSelector" (.labelSelector | default $ownPods) | list | toYaml | nindent 6 }}
      {{- end }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
      - name: operator
        image: {{ include "installgate.image" . | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        args:
        - operator
        - --leader-elect
        - "--listen={{ if contains ":" $address }}[{{ $address }}]{{ else }}{{ $address }}{{ end }}:{{ .Values.listen.port }}"
        - --log-format={{ .Values.log.format }}
        {{- with .Values.trustedNamespaces }}
        - --trusted-namespaces={{ join "," . }}
        {{- end }}
        {{- if .Values.requireServiceAccount }}
        - --require-service-account
        {{- end }}
        {{- with .Values.probeNamespaces }}
        - --probe-namespaces={{ join "," . }}
        {{- end }}
        {{- with .Values.probeNetworks }}
        - {{ printf "--probe-networks=%s" (join "," .) | quote }}
        {{- end }}
        {{- with .Values.watchLabelSelector }}
        - {{ print "--watch-label-selector=" . | quote }}
        {{- end }}
        {{- if .Values.perGateMetrics }}
        - --per-gate-metrics
        {{- end }}
        {{- if .Values.healthScripts }}
        - --health-dir=/health
        {{- end }}
        {{- with .Values.extraArgs }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: RUST_LOG
          value: {{ .Values.log.level | quote }}
        {{- if .Values.apiServer.host }}
        - name: KUBERNETES_SERVICE_HOST
          value: {{ .Values.apiServer.host | quote }}
        - name: KUBERNETES_SERVICE_PORT
          value: {{ .Values.apiServer.port | quote }}
        {{- end }}
        {{- with .Values.extraEnv }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        ports:
        - name: http
          containerPort: {{ .Values.listen.port }}
        livenessProbe:
          httpGet: {path: /healthz, port: http}
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet: {path: /readyz, port: http}
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          {{- toYaml .Values.resources | nindent 10 }}
        securityContext:
          {{- mergeOverwrite $confined (.Values.containerSecurityContext | default dict) | toYaml | nindent 10 }}
        terminationMessagePolicy: FallbackToLogsOnError
      {{- if .Values.healthScripts }}
        volumeMounts:
        - {name: health, mountPath: /health, readOnly: true}
      volumes:
      - name: health
        configMap:
          name: {{ include "installgate.name" . }}-health
          items:
          {{- range $kind, $_ := .Values.healthScripts }}
          - key: {{ include "installgate.scriptKey" $kind }}
            path: {{ $kind }}/health.lua
          {{- end }}
      {{- end }}
