{{- if (.Values.dashboard).install }}
{{- $labels := mergeOverwrite (dict "grafana_dashboard" "1") (.Values.dashboard.labels | default dict) }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "installgate.name" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "installgate.labelsWith" (list . $labels) | nindent 4 }}
  {{- with .Values.dashboard.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  installgate.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
