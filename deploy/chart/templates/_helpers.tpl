{{/* `helm upgrade --reuse-values` brings no new defaults, so every template must work without the newer values. */}}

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

{{- define "installgate.version" -}}
app.kubernetes.io/version: {{ include "installgate.labelValue" .Chart.AppVersion }}
{{- end -}}

{{- define "installgate.labels" -}}
app.kubernetes.io/name: installgate
{{ include "installgate.version" . }}
helm.sh/chart: {{ include "installgate.labelValue" (print .Chart.Name "-" .Chart.Version) }}
{{- end -}}

{{/* Takes the root and a user's labels, which outrank the chart's. */}}
{{- define "installgate.labelsWith" -}}
{{ mergeOverwrite (include "installgate.labels" (first .) | fromYaml) (last . | default dict) | toYaml }}
{{- end -}}

{{/* A version may end in +BUILD, as Flux's do, and a label cannot hold a plus. */}}
{{- define "installgate.labelValue" -}}
{{ replace "+" "_" . | trunc 63 | trimAll "-_." | quote }}
{{- end -}}

{{- define "installgate.serviceAccount" -}}
{{- $account := .Values.serviceAccount | default dict -}}
{{- if not (or $account.name (dig "create" true $account)) -}}
{{- fail "serviceAccount.create is false, so set serviceAccount.name to the account that the operator runs as" -}}
{{- end -}}
{{ $account.name | default (include "installgate.name" .) | quote }}
{{- end -}}

{{- define "installgate.image" -}}
{{- $repository := .Values.image.repository -}}
{{- with (.Values.global).imageRegistry -}}
{{- /* The first part of a name is a registry if it has a dot or a port, or is localhost. */ -}}
{{- $repository = print (trimSuffix "/" .) "/" (regexReplaceAll "^(localhost|[^/]*[.:][^/]*)/" $repository "") -}}
{{- end -}}
{{- with .Values.image -}}
{{ $repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end -}}

{{/* A ConfigMap key cannot hold the slash of GROUP/KIND. */}}
{{- define "installgate.scriptKey" -}}
{{ replace "/" "." . }}.lua
{{- end -}}
