# Adds the health script to argocd-cm. List this folder under `components` in the kustomization that installs Argo CD.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
# A generator can merge only into a ConfigMap whose namespace it knows, so this one is copied from and left out.
configMapGenerator:
- name: installgate-health
  files: [script=health.lua]
  options:
    annotations: {config.kubernetes.io/local-config: "true"}
replacements:
- source: {kind: ConfigMap, name: installgate-health, fieldPath: data.script}
  targets:
  - select: {kind: ConfigMap, name: argocd-cm}
    fieldPaths: ["data.[resource.customizations.health.installgate.io_InstallGate]"]
    options: {create: true}
