apiVersion: installgate.io/v1alpha1
kind: InstallGate
metadata: {name: storage}
spec:
  budget: 20s
  links:
  - name: release
    waitFor:
    - {apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, name: linstor}
  - name: controller
    waitFor:
    - {apiVersion: apps/v1, kind: Deployment, name: controller}
