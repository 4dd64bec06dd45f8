apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata:
  name: charts
  namespace: shop
spec:
  url: https://charts.example.com
  # Within the link's budget: a new chart version is not found until the index is fetched again.
  interval: 5m
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: web
  namespace: shop
spec:
  interval: 1h
  chart:
    spec:
      chart: web
      version: 2.4.0
      sourceRef: {kind: HelmRepository, name: charts}
  timeout: 10m
  upgrade:
    remediation: {remediateLastFailure: true}
