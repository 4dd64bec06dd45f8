# In the folder database. As part of web, it would be applied only after the gate that needs it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: shop-gate
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: shop-gate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: installgate-platform}
subjects:
- {kind: ServiceAccount, name: shop-gate, namespace: shop}
