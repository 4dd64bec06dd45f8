# Two Applications with no parent. The folder web has gate.yaml, so its sync waits for shop-database.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: shop-database
  namespace: argocd
spec:
  project: default
  source: {repoURL: "https://git.example.com/shop.git", targetRevision: main, path: database}
  destination: {server: "https://kubernetes.default.svc", namespace: shop}
  syncPolicy:
    automated: {prune: true}
    syncOptions: [CreateNamespace=true]
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: shop-web
  namespace: argocd
spec:
  project: default
  source: {repoURL: "https://git.example.com/shop.git", targetRevision: main, path: web}
  destination: {server: "https://kubernetes.default.svc", namespace: shop}
  syncPolicy:
    automated: {prune: true}
    syncOptions: [CreateNamespace=true]
    retry: {limit: 0}
