apiVersion: installgate.io/v1alpha1
kind: InstallGate
metadata:
  name: database
  annotations:
    argocd.argoproj.io/hook: PreSync
spec:
  serviceAccountName: shop-gate
  links:
  - name: database
    budget: 15m
    waitFor:
    - {apiVersion: argoproj.io/v1alpha1, kind: Application, namespace: argocd, name: shop-database, contents: true}
