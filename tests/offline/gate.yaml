apiVersion: installgate.io/v1alpha1
kind: InstallGate
metadata:
  name: shop
  namespace: shop
spec:
  revision: "2.4.0"
  budget: 10m
  links:
  - name: database
    waitFor:
    - apiVersion: apps/v1
      kind: StatefulSet
      name: postgres
  - name: web
    budget: 90s
    stableFor: 10s
    waitFor:
    - apiVersion: v1
      kind: Pod
      selector:
        matchLabels:
          app: web
      minCount: 3
      require: metadata.labels.version == gate.revision
