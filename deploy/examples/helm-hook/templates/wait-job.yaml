apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-wait
  annotations:
    helm.sh/hook: post-install,post-upgrade,post-rollback
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  # A verdict is final; an unreachable cluster or an evicted pod is tried again.
  podFailurePolicy:
    rules:
    - action: FailJob
      onExitCodes: {operator: In, values: [1, 2]}
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: {{ .Release.Name }}-wait
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: wait
        image: {{ .Values.installgateImage }}
        args: [wait, "{{ .Release.Name }}", --revision, "{{ .Release.Revision }}"]
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
