# An upgrade to 2.4.0 that something else will begin later. Without `require` the gate would pass on the old version
# until then. For the next version, change `revision` alone.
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
