apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: linstor}
spec: {interval: 5m}
