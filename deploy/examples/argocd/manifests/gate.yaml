apiVersion: installgate.io/v1alpha1
kind: InstallGate
metadata:
  name: shop
  annotations:
    # Every sync creates a hook anew and waits for it. With no other wave or phase, it waits for nothing else.
    argocd.argoproj.io/hook: Sync
    argocd.argoproj.io/hook-delete-policy: BeforeHookCreation
spec:
  links:
  - name: database
    budget: 15m
    waitFor:
    - {apiVersion: apps/v1, kind: StatefulSet, name: database}
  - name: web
    budget: 5m
    waitFor:
    - {apiVersion: apps/v1, kind: Deployment, name: web}
