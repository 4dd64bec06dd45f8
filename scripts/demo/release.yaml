apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: INSTALL}
spec: {interval: 5m}
