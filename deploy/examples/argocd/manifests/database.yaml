apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: database
spec:
  serviceName: database
  # Under OrderedReady, a pod that never became ready is not replaced by the commit that mends it.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: database}
  template:
    metadata:
      labels: {app: database}
    spec:
      containers:
      - name: database
        image: registry.example.com/database:1.7.0
