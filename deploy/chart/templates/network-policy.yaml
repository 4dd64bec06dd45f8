{{- if (.Values.networkPolicy).install }}
{{- if and (or .Values.podMonitor.install (.Values.serviceMonitor).install) (not .Values.networkPolicy.from) }}
{{- fail "the NetworkPolicy would shut Prometheus out: name its pods or its namespace in networkPolicy.from" }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "installgate.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "installgate.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "installgate.selector" . | nindent 6 }}
  # No egress rule names the API server on every cluster. The kubelet needs no rule: a pod's node is always admitted.
  policyTypes: [Ingress]
  {{- with .Values.networkPolicy.from }}
  ingress:
  - ports:
    - {protocol: TCP, port: {{ $.Values.listen.port }}}
    from:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
