# Installs the CRD and the operator: kubectl apply --server-side -k deploy
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
# A copy of crds/installgate.yaml, made by `make crds`: neither kustomize nor Helm reads outside its folder.
- chart/files/crd.yaml
- operator/namespace.yaml
- operator/rbac.yaml
- operator/user-roles.yaml
- operator/platform-role.yaml
- operator/deployment.yaml
labels:
- pairs: {app.kubernetes.io/version: 0.3.0}
  includeTemplates: true
images:
# No image is published. Build and push one with `make image`, and name it here.
- name: installgate
  newName: localhost/installgate
  newTag: 0.3.0
