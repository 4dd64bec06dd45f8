apiVersion: v2
name: installgate
description: Wait for the links of a Kubernetes install, each on its own budget, and say why one is stuck
type: application
version: 0.3.0
appVersion: 0.3.0
# The -0 admits versions with a suffix, such as v1.30.4-eks-a737599.
kubeVersion: ">=1.30.0-0"
keywords: [operator, gitops, readiness]
