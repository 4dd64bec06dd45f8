{{- if dig "create" true (.Values.serviceAccount | default dict) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "installgate.serviceAccount" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "installgate.labels" . | nindent 4 }}
  {{- with (.Values.serviceAccount).annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
---
{{- end }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "installgate.name" . }}
  labels:
    {{- include "installgate.labels" . | nindent 4 }}
rules:
{{- if (.Values.rbac).narrow }}
- {apiGroups: [installgate.io], resources: [installgates], verbs: [list, watch]}
# To work out what a gate may see.
- {apiGroups: [""], resources: [serviceaccounts], verbs: [list]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], verbs: [list]}
# To know which status a custom kind will have.
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list, watch]}
# For causes, diagnostics and probes.
- {apiGroups: [""], resources: [pods, events, services], verbs: [list, watch]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
# For the revision that Flux is applying.
- {apiGroups: [kustomize.toolkit.fluxcd.io], resources: [kustomizations], verbs: [list, watch]}
{{- range .Values.rbac.read }}
- {apiGroups: {{ toJson .apiGroups }}, resources: {{ toJson .resources }}, verbs: [list, watch]}
{{- end }}
{{- else if (.Values.rbac).read }}
{{- fail "rbac.read has no effect while the operator may list everything: set rbac.narrow to true" }}
{{- else }}
- apiGroups: ["*"]
  resources: ["*"]
  verbs: [list, watch]
{{- end }}
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
- apiGroups: [installgate.io]
  resources: [installgates/status]
  verbs: [patch]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "installgate.name" . }}
  labels:
    {{- include "installgate.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "installgate.name" . }}
subjects:
- kind: ServiceAccount
  name: {{ include "installgate.serviceAccount" . }}
  namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "installgate.name" . }}-leader-election
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "installgate.labels" . | nindent 4 }}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "installgate.name" . }}-leader-election
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "installgate.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "installgate.name" . }}-leader-election
subjects:
- kind: ServiceAccount
  name: {{ include "installgate.serviceAccount" . }}
  namespace: {{ .Release.Namespace | quote }}
