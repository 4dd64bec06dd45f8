# Each layer is applied once the gate of the one before has passed. Each timeout is above its gate's budgets.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: cert-manager
  namespace: flux-system
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./cert-manager
  prune: true
  interval: 1h
  retryInterval: 1m
  wait: true
  timeout: 15m
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: issuer
  namespace: flux-system
spec:
  dependsOn: [{name: cert-manager}]
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./issuer
  prune: true
  interval: 1h
  retryInterval: 1m
  wait: true
  timeout: 10m
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: shop
  namespace: flux-system
spec:
  dependsOn: [{name: issuer}]
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./shop
  prune: true
  interval: 1h
  retryInterval: 1m
  wait: true
  timeout: 25m
