# Where kustomize writes the ConfigMap's generated name.
nameReference:
- kind: ConfigMap
  version: v1
  fieldSpecs:
  - {kind: HelmRelease, path: spec/valuesFrom/name}
  - {kind: InstallGate, path: spec/revision}
