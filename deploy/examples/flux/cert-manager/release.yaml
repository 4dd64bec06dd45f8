apiVersion: v1
kind: Namespace
metadata:
  name: cert-manager
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata:
  name: charts
  namespace: cert-manager
spec:
  url: https://charts.example.com
  # Within the link's budget: a new chart version is not found until the index is fetched again.
  interval: 5m
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: cert-manager
  namespace: cert-manager
spec:
  interval: 1h
  chart:
    spec:
      chart: cert-manager
      version: 1.21.1
      sourceRef: {kind: HelmRepository, name: charts}
  timeout: 10m
  upgrade:
    remediation: {remediateLastFailure: true}
  values:
    crds: {enabled: true}
