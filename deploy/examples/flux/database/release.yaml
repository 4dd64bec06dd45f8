apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata:
  name: charts
spec:
  url: https://charts.example.com
  # Within the first link's budget: a new chart version is not found until the index is fetched again.
  interval: 5m
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: database
spec:
  interval: 1h
  chart:
    spec:
      chart: database
      version: set-by-kustomization
      sourceRef: {kind: HelmRepository, name: charts}
  valuesFrom:
  - {kind: ConfigMap, name: database-release}
  # The gate does the waiting, on budgets of its own.
  install: {disableWait: true}
  upgrade: {disableWait: true}
