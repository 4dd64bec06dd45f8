apiVersion: cert-manager.io/v1
kind: ClusterIssuer
metadata:
  name: shop-issuer
spec:
  selfSigned: {}
