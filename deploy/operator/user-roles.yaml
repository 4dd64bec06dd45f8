# People's access to gates, through the built-in roles. None may write a status, which would forge a verdict.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: installgate-view
  labels:
    app.kubernetes.io/name: installgate
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups: [installgate.io]
  resources: [installgates, installgates/status]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: installgate-edit
  labels:
    app.kubernetes.io/name: installgate
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
- apiGroups: [installgate.io]
  resources: [installgates]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
