{{- define "installgate.name" -}}
{{- if contains "installgate" .Release.Name -}}
{{ .Release.Name }}
{{- else -}}
{{ printf "%s-installgate" .Release.Name | trunc 63 | trimSuffix "-" }}
{{- end -}}
{{- end -}}

{{- define "installgate.selector" -}}
app.kubernetes.io/name: installgate
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "installgate.labels" -}}
app.kubernetes.io/name: installgate
{{- end -}}

{{- define "installgate.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end -}}

{{/* A ConfigMap key cannot hold the slash of GROUP/KIND. */}}
{{- define "installgate.scriptKey" -}}
{{ replace "/" "." . }}.lua
{{- end -}}
