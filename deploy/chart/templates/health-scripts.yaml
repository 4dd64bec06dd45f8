{{- if .Values.healthScripts }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "installgate.name" . }}-health
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "installgate.labels" . | nindent 4 }}
data:
  {{- range $kind, $script := .Values.healthScripts }}
  {{ include "installgate.scriptKey" $kind }}: {{ toJson $script }}
  {{- end }}
{{- end }}
