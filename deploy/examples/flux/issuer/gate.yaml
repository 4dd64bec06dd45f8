apiVersion: installgate.io/v1alpha1
kind: InstallGate
metadata: {name: issuer, namespace: cert-manager}
spec:
  serviceAccountName: gates
  links:
  - name: issuer
    waitFor:
    - {apiVersion: cert-manager.io/v1, kind: ClusterIssuer, name: shop-issuer}
