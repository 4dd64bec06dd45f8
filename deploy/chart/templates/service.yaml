{{- if or (.Values.service).install (.Values.serviceMonitor).install }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "installgate.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "installgate.labels" . | nindent 4 }}
    app.kubernetes.io/instance: {{ .Release.Name | quote }}
  {{- with (.Values.service).annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector:
    {{- include "installgate.selector" . | nindent 4 }}
  ports:
  - {name: http, port: {{ .Values.listen.port }}, targetPort: http}
{{- end }}
