# A HelmRelease of a chart that holds its own gate, such as helm-wait. Flux rolls back an upgrade whose gate fails.
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata:
  name: charts
  namespace: shop
spec:
  url: https://charts.example.com
  interval: 5m
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: web
  namespace: shop
spec:
  interval: 1h
  # Longer than the gate's 10m.
  timeout: 15m
  chart:
    spec:
      chart: helm-wait
      version: 0.1.0
      sourceRef: {kind: HelmRepository, name: charts}
  upgrade:
    remediation: {remediateLastFailure: true}
