apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "installgate.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "installgate.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "installgate.name" . }}
  labels:
    {{- include "installgate.labels" . | nindent 4 }}
rules:
- apiGroups: ["*"]
  resources: ["*"]
  verbs: [list, watch]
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
  name: {{ include "installgate.name" . }}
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
  name: {{ include "installgate.name" . }}
  namespace: {{ .Release.Namespace | quote }}
