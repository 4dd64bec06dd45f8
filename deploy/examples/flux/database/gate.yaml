apiVersion: installgate.io/v1alpha1
kind: InstallGate
metadata:
  name: database
spec:
  revision: database-release
  links:
  - name: release
    budget: 10m
    waitFor:
    - apiVersion: helm.toolkit.fluxcd.io/v2
      kind: HelmRelease
      name: database
      require: spec.valuesFrom.exists(source, source.name == gate.revision)
  - name: workloads
    budget: 15m
    waitFor:
    - {apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, name: database, contents: true}
