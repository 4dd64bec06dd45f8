apiVersion: v2
name: helm-wait
description: A chart that `helm upgrade --install --wait` waits for through its gate
version: 0.1.0
