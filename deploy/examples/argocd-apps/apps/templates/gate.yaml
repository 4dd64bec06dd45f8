apiVersion: installgate.io/v1alpha1
kind: InstallGate
metadata:
  name: shop-database
  annotations:
    # The wave of its target. Wave 1 is applied once the gate has passed.
    argocd.argoproj.io/sync-wave: "0"
spec:
  sourceRevision: "{{ .Values.commit }}"
  serviceAccountName: shop-gate
  links:
  - name: database
    budget: 15m
    waitFor:
    - {apiVersion: argoproj.io/v1alpha1, kind: Application, name: shop-database, contents: true}
