{{- if .Values.podMonitor.install }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "installgate.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "installgate.labelsWith" (list . .Values.podMonitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "installgate.selector" . | nindent 6 }}
  podMetricsEndpoints:
  - port: http
    # Keeps a gate's namespace, which would otherwise become exported_namespace.
    honorLabels: true
{{- end }}
