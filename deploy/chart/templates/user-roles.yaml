{{- if .Values.userRoles.install }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "installgate.name" . }}-view
  labels:
    {{- include "installgate.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups: [installgate.io]
  resources: [installgates, installgates/status]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "installgate.name" . }}-edit
  labels:
    {{- include "installgate.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
- apiGroups: [installgate.io]
  resources: [installgates]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
{{- end }}
