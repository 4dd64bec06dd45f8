apiVersion: installgate.io/v1alpha1
kind: InstallGate
metadata: {name: cert-manager, namespace: cert-manager}
spec:
  serviceAccountName: gates
  links:
  - name: release
    budget: 12m
    waitFor:
    - {apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, name: cert-manager, contents: true}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: gates, namespace: cert-manager}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: cert-manager-gates}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: installgate-platform}
subjects:
- {kind: ServiceAccount, name: gates, namespace: cert-manager}
