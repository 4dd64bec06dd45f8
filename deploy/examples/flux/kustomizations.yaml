# The application is applied only after the database's gate has passed.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: database
  namespace: flux-system
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./database
  prune: true
  interval: 1h
  retryInterval: 1m
  wait: true
  # Longer than the gate's 25m, or this is the one shared deadline again.
  timeout: 30m
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: shop
  namespace: flux-system
spec:
  dependsOn:
  - name: database
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./shop
  prune: true
  interval: 1h
