# shellcheck shell=bash
# A node that runs real pods. Only for use as root inside fresh network, mount and PID namespaces.

node_address=10.250.0.1
node_name=node1

create_node_network() {
  ip link set lo up
  ip link add uplink type bridge
  ip address add "$node_address/24" dev uplink
  ip link set uplink up
  # It leads nowhere, but a packet for a Service's address needs some route before it is translated.
  ip route add default dev uplink
  echo 1 >/proc/sys/net/ipv4/ip_forward
}

# The kubelet and the runtime write to fixed paths and tune the kernel; neither may reach the host.
shield_host() {
  local path
  mount --make-rshared /
  for path in /run /var/lib/cni /var/lib/kubelet /var/log/containers; do
    mkdir -p "$path"
    mount -t tmpfs scratch "$path"
  done
  for path in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops kernel/keys/root_max{keys,bytes}; do
    [[ -e /proc/sys/$path ]] || continue
    cat "/proc/sys/$path" >"/run/${path##*/}"
    mount --bind "/run/${path##*/}" "/proc/sys/$path"
  done
}

start_containerd() {
  export CONTAINERD_ADDRESS=$PWD/containerd.sock CONTAINERD_NAMESPACE=k8s.io
  mkdir cni
  cat >cni/pods.conflist <<JSON
{
  "name": "pods",
  "cniVersion": "1.0.0",
  "plugins": [{
    "type": "bridge",
    "isDefaultGateway": true,
    "ipam": {"type": "host-local", "ranges": [[{"subnet": "10.251.0.0/16"}]]}
  }]
}
JSON
  cat >containerd.toml <<TOML
version = 2
root = "$PWD/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt"]

[grpc]
address = "$CONTAINERD_ADDRESS"

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "local.test/pause:1"
restrict_oom_score_adj = true
disable_apparmor = true

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "${CNI_PATH:-/usr/lib/cni}"
conf_dir = "$PWD/cni"
TOML
  daemon containerd containerd --config containerd.toml
  await containerd ctr version
}

# import_busybox NAME COMMAND_JSON: an image of the host's static busybox, since no registry can be reached.
import_busybox() {
  local digest
  read -r digest _ < <(sha256sum busybox/layer.tar)
  cat >busybox/config.json <<JSON
{
  "os": "linux",
  "architecture": "$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')",
  "rootfs": {"type": "layers", "diff_ids": ["sha256:$digest"]},
  "config": {"Env": ["PATH=/bin"], "Cmd": $2}
}
JSON
  printf '[{"RepoTags": ["%s"], "Config": "config.json", "Layers": ["layer.tar"]}]' "$1" >busybox/manifest.json
  tar --create --directory busybox manifest.json config.json layer.tar | ctr images import - >/dev/null
}

import_base_images() {
  local applet
  mkdir -p busybox/files/{bin,tmp}
  chmod 1777 busybox/files/tmp
  cp "$(command -v busybox)" busybox/files/bin/busybox
  for applet in $(busybox --list); do
    [[ $applet == busybox ]] || ln busybox/files/bin/{busybox,"$applet"}
  done
  tar --create --file busybox/layer.tar --directory busybox/files bin tmp
  import_busybox local.test/pause:1 '["sleep", "365d"]'
  import_busybox local.test/busybox:1 '["sh"]'
}

start_kubelet() {
  cat >kubelet.yaml <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://$CONTAINERD_ADDRESS
podLogsDir: $PWD/pod-logs
volumePluginDir: $PWD/volume-plugins
# Reachable only inside this network namespace.
authentication:
  anonymous: {enabled: true}
  webhook: {enabled: false}
authorization: {mode: AlwaysAllow}
# The host's cgroups, swap and free disk are not this node's to manage.
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
evictionHard: {memory.available: 1Mi}
imageGCHighThresholdPercent: 100
# No DNS server runs; an address only spares every pod a warning.
clusterDNS: [10.96.0.10]
resolvConf: ""
YAML
  daemon kubelet kubelet --config kubelet.yaml --kubeconfig kubeconfig --hostname-override "$node_name" \
    --node-ip "$node_address"
}

node_takes_pods() {
  [[ $(kubectl get node "$node_name" --output 'jsonpath={.metadata.name}{.spec.taints}') == "$node_name" ]]
}

start_node() {
  shield_host
  daemon scheduler kube-scheduler --kubeconfig kubeconfig --secure-port 0 --leader-elect=false
  # Zero leaves the host's connection tracking settings alone.
  daemon proxy kube-proxy --kubeconfig kubeconfig --hostname-override "$node_name" --conntrack-max-per-core 0 \
    --conntrack-tcp-timeout-close-wait 0 --conntrack-tcp-timeout-established 0
  start_containerd
  import_base_images
  start_kubelet
  await kubelet node_takes_pods
}
