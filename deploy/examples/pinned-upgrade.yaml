# An upgrade to 2.4.0. The old version is healthy too, so without `require` a gate that is applied before its targets
# change would pass on it. For the next version, change `revision` alone.
apiVersion: installgate.io/v1alpha1
kind: InstallGate
metadata:
  name: shop-upgrade
  namespace: shop
spec:
  revision: 2.4.0
  links:
  - name: database
    budget: 20m
    waitFor:
    - apiVersion: apps/v1
      kind: StatefulSet
      name: database
      require: metadata.labels['app.kubernetes.io/version'] == gate.revision
  - name: web
    budget: 10m
    stableFor: 1m
    waitFor:
    - apiVersion: apps/v1
      kind: Deployment
      name: web
      require: spec.template.spec.containers.exists(c, c.image.endsWith(':' + gate.revision))
