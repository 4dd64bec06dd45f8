apiVersion: installgate.io/v1alpha1
kind: InstallGate
metadata: {name: web, namespace: shop}
spec:
  links:
  - name: release
    budget: 15m
    waitFor:
    - {apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, name: web, contents: true}
