# Two Applications with no parent. The folder web has gate.yaml, so its sync waits for shop-database.
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: shop-gate
  namespace: shop
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: shop-gate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: installgate-platform}
subjects:
- {kind: ServiceAccount, name: shop-gate, namespace: shop}
---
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
    retry: {limit: 0}
