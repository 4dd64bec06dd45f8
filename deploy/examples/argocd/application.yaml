apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: shop
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/shop.git
    targetRevision: main
    path: manifests
  destination:
    server: https://kubernetes.default.svc
    namespace: shop
  syncPolicy:
    automated: {prune: true}
    syncOptions: [CreateNamespace=true]
    # By default a failed sync is tried five more times, each with a new gate and fresh budgets.
    retry: {limit: 0}
