# A storage install in four links. Each gets its whole budget, however long the ones before it took.
apiVersion: installgate.io/v1alpha1
kind: InstallGate
metadata:
  name: storage
  namespace: storage
spec:
  # The view role does not cover CSINodes, so the gate borrows the rights of the account below.
  serviceAccountName: storage-gate
  budget: 15m
  links:
  - name: crds
    budget: 2m
    waitFor:
    - {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, name: volumesnapshots.snapshot.storage.k8s.io}
  - name: controller
    waitFor:
    - {apiVersion: apps/v1, kind: Deployment, name: csi-controller}
  - name: agents
    stableFor: 30s
    waitFor:
    - {apiVersion: apps/v1, kind: DaemonSet, name: csi-node}
  - name: nodes-registered
    budget: 5m
    waitFor:
    - apiVersion: storage.k8s.io/v1
      kind: CSINode
      all: true
      where: has(spec.drivers) && spec.drivers != null && spec.drivers.exists(driver, driver.name == 'csi.example.com')
      state: Exists
      minCount: 3
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: storage-gate
  namespace: storage
---
# The targets in the namespace, and the pods, events and logs that explain a failure.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: storage-gate
  namespace: storage
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects:
- {kind: ServiceAccount, name: storage-gate, namespace: storage}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: storage-gate
rules:
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list]}
- {apiGroups: [storage.k8s.io], resources: [csinodes], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: storage-gate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: storage-gate}
subjects:
- {kind: ServiceAccount, name: storage-gate, namespace: storage}
