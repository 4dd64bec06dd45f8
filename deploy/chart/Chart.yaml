apiVersion: v2
name: installgate
description: Wait for the links of a Kubernetes install, each on its own budget, and say why one is stuck
type: application
version: 0.2.0
appVersion: 0.2.0
keywords: [operator, gitops, readiness]
