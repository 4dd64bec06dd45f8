# The parent. It applies shop-database, waits for the gate, and only then applies shop-web.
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
    path: apps
    helm:
      parameters:
      - {name: repository, value: $ARGOCD_APP_SOURCE_REPO_URL}
      - {name: commit, value: $ARGOCD_APP_REVISION, forceString: true}
  destination:
    server: https://kubernetes.default.svc
    namespace: argocd
  syncPolicy:
    automated: {prune: true}
    retry: {limit: 0}
