global:
  # Replaces the registry in image.repository, such as mirror.example.com or mirror.example.com/team.
  imageRegistry: ""

image:
  # No image is published. Build and push one with `make image`, and name it here.
  repository: localhost/installgate
  # Default: the chart's appVersion.
  tag: ""
  # sha256:..., which outranks the tag.
  digest: ""
  pullPolicy: IfNotPresent
# For a private registry: [{name: registry-login}]
imagePullSecrets: []

# One leads; the others stand by.
replicas: 2
podDisruptionBudget:
  # Lets a drain take one replica at a time. With two replicas on a cluster of one node, that drain never ends.
  install: false

serviceAccount:
  create: true
  # Default: the Deployment's name. Needed if create is false.
  name: ""
  annotations: {}
rbac:
  # Let the operator list only what it needs itself and the kinds in `read`, and not everything.
  narrow: false
  # [{apiGroups: [apps], resources: [deployments, replicasets]}]
  read: []

crds:
  # The CRD is upgraded with the release, and kept when the release is removed.
  install: true
userRoles:
  # Give the built-in view, edit and admin roles access to gates.
  install: true
platformRole:
  # A ClusterRole for the ServiceAccount of a gate that waits for whole installs. It reads no Secrets.
  install: true
fluxPolicy:
  # Has Flux wait for the operator on every commit. Only where Flux and MutatingAdmissionPolicy are served.
  install: true
  # Where the Kustomizations are, other than beside their gates.
  namespaces: [flux-system]

# Gates in these namespaces, like those in the release's, may see the whole cluster.
trustedNamespaces: []
# Gates in all other namespaces see nothing unless they name a ServiceAccount.
requireServiceAccount: false
# Gates in these namespaces may use http and tcp probes, on their own Services.
probeNamespaces: []
# Those gates may also probe a url or an address within these networks, such as 10.20.0.0/16.
probeNetworks: []
# Handle only the gates with these labels: a shard.
watchLabelSelector: ""
# Argo CD health scripts by GROUP/KIND, which replace the built-in rule for that kind. `_` is a wildcard.
healthScripts: {}

log:
  # text or json
  format: text
  # A RUST_LOG filter.
  level: info

# Where /metrics, /healthz and /readyz are served. No address means all, IPv4 and IPv6.
listen:
  address: ""
  port: 8080
# A series for each gate that has not passed, with its namespace, name, link and cause.
perGateMetrics: false
podMonitor:
  # Needs the Prometheus Operator's CRDs.
  install: false
  labels: {}
service:
  install: false
  annotations: {}
serviceMonitor:
  # In place of the PodMonitor. Needs the same CRDs, and brings the Service.
  install: false
  labels: {}
dashboard:
  # A ConfigMap for Grafana's sidecar, labelled grafana_dashboard: "1".
  install: false
  labels: {}
  annotations: {}
networkPolicy:
  # Admits only the pod's node and the peers in `from`. It does not limit what the operator connects to.
  install: false
  # [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
  from: []

# These four let the operator run before the CNI, kube-proxy and DNS exist.
hostNetwork: false
dnsPolicy: ClusterFirst
tolerations: []
apiServer:
  # Default: the address of the `kubernetes` Service, which needs kube-proxy.
  host: ""
  port: 6443

nodeSelector:
  kubernetes.io/os: linux
affinity: {}
# Default: over nodes, where possible. One without a labelSelector gets that of the operator's pods.
topologySpreadConstraints: []
priorityClassName: ""
podLabels: {}
podAnnotations: {}
extraArgs: []
extraEnv: []
# No runAsUser: OpenShift assigns one and refuses any other. Elsewhere the image's numeric user applies.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
# Merged over: no privilege escalation, a read-only root and no capabilities.
containerSecurityContext: {}
resources:
  requests:
    cpu: 50m
    memory: 64Mi
  # Up to four expression workers take 64 MiB each. No CPU limit: throttling would eat into their one second.
  limits:
    memory: 1Gi
