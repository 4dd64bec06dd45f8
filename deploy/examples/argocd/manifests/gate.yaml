apiVersion: installgate.io/v1alpha1
kind: InstallGate
metadata:
  name: database
  annotations:
    # The wave of its targets. Wave 1 is applied once the gate has passed.
    argocd.argoproj.io/sync-wave: "0"
    # A hook is created anew by every sync, so no sync can reuse an old verdict.
    argocd.argoproj.io/hook: Sync
    argocd.argoproj.io/hook-delete-policy: BeforeHookCreation
spec:
  links:
  - name: certificate
    budget: 3m
    waitFor:
    - {apiVersion: v1, kind: Secret, name: database-tls, cel: "'tls.crt' in data"}
  - name: database
    budget: 15m
    stableFor: 20s
    waitFor:
    - {apiVersion: apps/v1, kind: StatefulSet, name: database}
