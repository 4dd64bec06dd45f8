# Waits until an application is really gone. Delete it, then: installgate run -f teardown.yaml
# To have the operator run this gate, keep it in a namespace that outlives the teardown.
apiVersion: installgate.io/v1alpha1
kind: InstallGate
metadata:
  name: shop-teardown
  namespace: shop
spec:
  links:
  - name: workloads
    # A reconcile in flight can re-create what was just deleted.
    stableFor: 15s
    waitFor:
    - {apiVersion: apps/v1, kind: StatefulSet, selector: {matchLabels: {app.kubernetes.io/part-of: shop}}, state: Absent}
    - {apiVersion: v1, kind: Pod, selector: {matchLabels: {app.kubernetes.io/part-of: shop}}, state: Absent}
  - name: volumes
    budget: 10m
    waitFor:
    - {apiVersion: v1, kind: PersistentVolumeClaim, selector: {matchLabels: {app.kubernetes.io/part-of: shop}}, state: Absent}
