{{- if (.Values.podDisruptionBudget).install }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "installgate.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "installgate.labels" . | nindent 4 }}
spec:
  # Not minAvailable, under which a lone replica could never be evicted.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "installgate.selector" . | nindent 6 }}
{{- end }}
