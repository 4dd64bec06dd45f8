# For Kubernetes 1.34 and 1.35, with MutatingAdmissionPolicy turned on. From 1.36, use ../flux-v1.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [policy.yaml]
