apiVersion: apps/v1
kind: Deployment
metadata: {name: controller}
spec:
  selector:
    matchLabels: {app: controller}
  template:
    metadata:
      labels: {app: controller}
    spec:
      containers:
      - name: controller
        image: registry.example.com/storage-controller:1.7.0
        envFrom:
        - secretRef: {name: client-tls}
