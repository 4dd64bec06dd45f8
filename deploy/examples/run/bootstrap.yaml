# For a cluster that is still being made. The kubeconfig need not exist until the second link's budget ends.
#   installgate run -f bootstrap.yaml --kubeconfig new-cluster.yaml
apiVersion: installgate.io/v1alpha1
kind: InstallGate
metadata:
  name: bootstrap
  namespace: default
spec:
  links:
  - name: port
    budget: 15m
    waitFor:
    - tcp: {address: 'api.example.com:6443'}
  - name: api-server
    budget: 5m
    waitFor:
    - {apiVersion: v1, kind: Namespace, name: kube-system}
  - name: nodes
    budget: 10m
    waitFor:
    - {apiVersion: v1, kind: Node, all: true, minCount: 3}
