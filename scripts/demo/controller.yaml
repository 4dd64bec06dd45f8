apiVersion: apps/v1
kind: Deployment
metadata: {name: INSTALL}
spec:
  selector:
    matchLabels: {app: INSTALL}
  template:
    metadata:
      labels: {app: INSTALL}
    spec:
      containers:
      - name: controller
        image: registry.example.com/storage-controller:1.7.0
        envFrom:
        - secretRef: {name: INSTALL-tls}
