# Not CreateNamespace=true, which adds a step to the first sync.
apiVersion: v1
kind: Namespace
metadata:
  name: shop
