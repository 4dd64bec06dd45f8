{{- range $wave, $folder := list "database" "web" }}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: shop-{{ $folder }}
  annotations:
    argocd.argoproj.io/sync-wave: "{{ $wave }}"
spec:
  project: default
  source:
    repoURL: {{ $.Values.repository }}
    # Not a branch, or it would take up a commit without waiting for its wave.
    targetRevision: "{{ $.Values.commit }}"
    path: {{ $folder }}
  destination:
    server: https://kubernetes.default.svc
    namespace: shop
  syncPolicy:
    automated: {prune: true}
{{- end }}
