{{- /* A template, because Helm never upgrades what is in crds/. Kept, because deleting a CRD deletes every gate. */ -}}
{{- if .Values.crds.install }}
{{- $crd := .Files.Get "files/crd.yaml" | fromYaml }}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- $_ := set $crd.metadata "labels" (include "installgate.version" . | fromYaml) }}
{{ toYaml $crd }}
{{- end }}
