{{- if .Values.podMonitor.install }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "installgate.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "installgate.labels" . | nindent 4 }}
    {{- with .Values.podMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "installgate.selector" . | nindent 6 }}
  podMetricsEndpoints:
  - port: http
    # Keeps a gate's namespace, which would otherwise become exported_namespace.
    honorLabels: true
{{- end }}
