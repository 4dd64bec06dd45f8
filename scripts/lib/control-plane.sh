# shellcheck shell=bash
# etcd, kube-apiserver and kube-controller-manager, unprivileged, with all their files in the current folder.

# etcd has no authentication here, so it listens on sockets in the private folder, not on ports.
etcd_url=unix://etcd-client:0

start_etcd() {
  local peer_url=unix://etcd-peer:0
  daemon etcd etcd --name only --data-dir etcd --listen-client-urls "$etcd_url" --advertise-client-urls "$etcd_url" \
    --listen-peer-urls "$peer_url" --initial-advertise-peer-urls "$peer_url" --initial-cluster "only=$peer_url" \
    --enable-grpc-gateway=false --unsafe-no-fsync
  etcd_pid=$!
}

back_up_etcd() {
  kill -STOP "$etcd_pid"
  cp -a etcd etcd-backup
  kill -CONT "$etcd_pid"
}

# Resource versions go back to what they were, too.
restore_etcd() {
  stop_apiserver
  kill -KILL "$etcd_pid"
  wait "$etcd_pid" 2>/dev/null || true
  rm -rf etcd etcd-client:0 etcd-peer:0
  mv etcd-backup etcd
  start_etcd
  start_apiserver
}

write_kubeconfig() {
  cat >kubeconfig <<YAML
apiVersion: v1
kind: Config
current-context: throwaway
contexts:
- name: throwaway
  context: {cluster: throwaway, user: admin}
clusters:
- name: throwaway
  cluster: {server: "https://$api_address:$api_port", certificate-authority: "$PWD/pki/apiserver.crt"}
users:
- name: admin
  user: {token: "$admin_token"}
YAML
  chmod 600 kubeconfig
}

launch_apiserver() {
  # The server refuses to publish a loopback address as the endpoint of the kubernetes Service.
  local reconciler=lease
  [[ $api_address != 127.0.0.1 ]] || reconciler=none
  local features=WatchList=false apis=()
  # For deploy/flux. It is beta, and off by default, in these versions.
  if [[ $(kube-apiserver --version) == *v1.3[45].* ]]; then
    features+=,MutatingAdmissionPolicy=true apis=(--runtime-config admissionregistration.k8s.io/v1beta1=true)
  fi
  : >apiserver.log
  # etcd 3.4 cannot serve streaming lists, and with WatchList on, any watch from version 0 is taken for one.
  # Collecting garbage less often leaves more of a small machine to the tests.
  GOGC=300 daemon apiserver kube-apiserver --etcd-servers "$etcd_url" --cert-dir pki \
    --bind-address "$api_address" --advertise-address "$api_address" --secure-port "$api_port" \
    --endpoint-reconciler-type "$reconciler" --service-cluster-ip-range 10.96.0.0/16 \
    --authorization-mode RBAC --token-auth-file users.csv --client-ca-file client-ca.crt \
    --service-account-issuer installgate-test \
    --service-account-key-file accounts.key --service-account-signing-key-file accounts.key \
    --kubelet-preferred-address-types InternalIP --allow-privileged --feature-gates "$features" ${apis[@]+"${apis[@]}"}
  apiserver_pid=$!
}

apiserver_runs() {
  kill -0 "$apiserver_pid" 2>/dev/null
}

# Only once it holds the port is a request sure to reach this server.
apiserver_ready_or_ended() {
  ! apiserver_runs || { grep -q 'Serving securely' apiserver.log && kubectl get --raw /readyz; }
}

# start_apiserver [BEFORE_EACH_TRY]: it ends by itself if its port is taken, or if a busy machine starts it too slowly.
start_apiserver() {
  for _ in {1..5}; do
    "${1:-true}"
    launch_apiserver
    await apiserver apiserver_ready_or_ended
    if apiserver_runs; then return; fi
  done
  give_up apiserver "the API server keeps ending"
}

# Below the ports that the kernel hands to clients, so that it is still free after a restart.
choose_port() {
  api_port=$((20000 + RANDOM % 12000))
  write_kubeconfig
}

stop_apiserver() {
  kill -KILL "$apiserver_pid"
  wait "$apiserver_pid" 2>/dev/null || true
}

aggregated_roles_are_filled() {
  [[ -n $(kubectl get clusterrole admin --output 'jsonpath={.rules[0]}') ]]
}

start_control_plane() {
  api_address=$1
  admin_token=$(openssl rand -hex 16)
  echo "$admin_token,admin,admin,system:masters" >users.csv
  openssl genrsa -out accounts.key 2048 2>/dev/null
  openssl req -x509 -key accounts.key -subj /CN=clients -days 30 -out client-ca.crt
  start_etcd
  start_apiserver choose_port
  daemon controller-manager kube-controller-manager --kubeconfig kubeconfig --secure-port 0 --leader-elect=false \
    --service-account-private-key-file accounts.key --root-ca-file pki/apiserver.crt \
    --flex-volume-plugin-dir volume-plugins --kube-api-qps 200 --kube-api-burst 400
  await controller-manager kubectl get serviceaccount default
  await controller-manager aggregated_roles_are_filled
}
