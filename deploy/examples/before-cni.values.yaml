# Values for deploy/chart that run the operator on a cluster with no CNI, kube-proxy or DNS yet.
# The namespace must allow the host network: pod-security.kubernetes.io/enforce=privileged.
hostNetwork: true
dnsPolicy: Default
apiServer:
  # The address in your kubeconfig, as nodes reach it.
  host: 192.0.2.10
  port: 6443
tolerations:
- {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoSchedule}
- {key: node.kubernetes.io/network-unavailable, operator: Exists, effect: NoSchedule}
- {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists, effect: NoSchedule}
- {key: node.cilium.io/agent-not-ready, operator: Exists}
- {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
# Each replica takes this port on a node of its own.
replicas: 1
listen:
  port: 9745
