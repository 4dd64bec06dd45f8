apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: shop
resources: [namespace.yaml, release.yaml, gate.yaml]
# The generated name ends in a hash of the chart's version and values. It becomes the gate's revision.
configMapGenerator:
- name: database-release
  literals: [version=1.7.0]
  files: [values.yaml]
configurations: [references.yaml]
replacements:
- source: {kind: ConfigMap, name: database-release, fieldPath: data.version}
  targets:
  - select: {kind: HelmRelease, name: database}
    fieldPaths: [spec.chart.spec.version]
