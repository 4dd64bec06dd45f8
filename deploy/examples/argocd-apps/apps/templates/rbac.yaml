# The gate may see the Applications beside it, and what the view role may in shop.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: shop-gate
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: shop-gate
rules:
- {apiGroups: [argoproj.io], resources: [applications], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: shop-gate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: shop-gate}
subjects:
- {kind: ServiceAccount, name: shop-gate, namespace: "{{ .Release.Namespace }}"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: shop-gate
  namespace: shop
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects:
- {kind: ServiceAccount, name: shop-gate, namespace: "{{ .Release.Namespace }}"}
