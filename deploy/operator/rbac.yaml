apiVersion: v1
kind: ServiceAccount
metadata:
  name: installgate
  namespace: installgate-system
  labels:
    app.kubernetes.io/name: installgate
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: installgate
  labels:
    app.kubernetes.io/name: installgate
rules:
# A gate may wait for any kind. There is no wildcard `get`, which would include nodes/proxy and pods/exec.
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
  name: installgate
  labels:
    app.kubernetes.io/name: installgate
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: installgate
subjects:
- kind: ServiceAccount
  name: installgate
  namespace: installgate-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: installgate-leader-election
  namespace: installgate-system
  labels:
    app.kubernetes.io/name: installgate
rules:
# Not narrowed by name: a shard's Lease is named after its selector.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: installgate-leader-election
  namespace: installgate-system
  labels:
    app.kubernetes.io/name: installgate
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: installgate-leader-election
subjects:
- kind: ServiceAccount
  name: installgate
  namespace: installgate-system
