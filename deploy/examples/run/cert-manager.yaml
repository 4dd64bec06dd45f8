# From cert-manager's CRDs to the first resource that its webhook admits:
#   kubectl apply -f cert-manager-install.yaml && installgate run -f cert-manager.yaml
apiVersion: installgate.io/v1alpha1
kind: InstallGate
metadata:
  name: cert-manager
  namespace: cert-manager
spec:
  links:
  - name: crds
    budget: 1m
    waitFor:
    - {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, name: clusterissuers.cert-manager.io}
    - {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, name: certificates.cert-manager.io}
  - name: controllers
    budget: 5m
    waitFor:
    - {apiVersion: apps/v1, kind: Deployment, name: cert-manager}
    - {apiVersion: apps/v1, kind: Deployment, name: cert-manager-cainjector}
    - {apiVersion: apps/v1, kind: Deployment, name: cert-manager-webhook}
  # With no webhook registered a dry run succeeds too, so this link comes before it.
  - name: webhook
    budget: 2m
    waitFor:
    - apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingWebhookConfiguration
      name: cert-manager-webhook
      state: Serving
  - name: admission
    budget: 2m
    waitFor:
    - admits:
        apiVersion: cert-manager.io/v1
        kind: ClusterIssuer
        metadata: {name: probe}
        spec: {selfSigned: {}}
