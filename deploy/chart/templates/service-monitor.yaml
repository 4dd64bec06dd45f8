{{- if (.Values.serviceMonitor).install }}
{{- if .Values.podMonitor.install }}
{{- fail "podMonitor and serviceMonitor together would count everything twice: install one" }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "installgate.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "installgate.labelsWith" (list . .Values.serviceMonitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "installgate.selector" . | nindent 6 }}
  endpoints:
  - port: http
    # Keeps a gate's namespace, which would otherwise become exported_namespace.
    honorLabels: true
{{- end }}
