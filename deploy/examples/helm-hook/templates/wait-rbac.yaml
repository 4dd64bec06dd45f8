apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}-wait
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Name }}-wait
rules:
- apiGroups: [installgate.io]
  resources: [installgates]
  resourceNames: ["{{ .Release.Name }}"]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Release.Name }}-wait
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ .Release.Name }}-wait
subjects:
- kind: ServiceAccount
  name: {{ .Release.Name }}-wait
  namespace: {{ .Release.Namespace }}
