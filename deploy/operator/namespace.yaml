apiVersion: v1
kind: Namespace
metadata:
  name: installgate-system
  labels:
    app.kubernetes.io/name: installgate
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
