# shellcheck shell=bash
# Starting, awaiting and ending the processes of a throwaway cluster.

command_pid=

fail() {
  echo "scripts/cluster: $*" >&2
  exit 1
}

# daemon NAME COMMAND...: runs in the background, logging to NAME.log. Its id is left in $!.
daemon() {
  local name=$1
  shift
  "$@" >>"$INSTALLGATE_TEST_CLUSTER/$name.log" 2>&1 </dev/null &
}

give_up() {
  tail -n 20 "$INSTALLGATE_TEST_CLUSTER/$1.log" >&2
  fail "$2; above is the end of the log of $1"
}

# await NAME COMMAND...: repeats the command until it succeeds, or shows the log of the daemon NAME.
await() {
  local name=$1 deadline=$((SECONDS + 300))
  shift
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || give_up "$name" "gave up waiting for: $*"
    sleep 0.3
  done
}

# In the background, since bash acts on no signal while a foreground command runs.
run_command() {
  local status=0
  (
    trap - INT QUIT
    exec "$@"
  ) <&0 &
  command_pid=$!
  wait "$command_pid" || status=$?
  command_pid=
  return "$status"
}

clean_up() {
  local file pid
  set +e
  trap '' INT TERM HUP PIPE
  exec 2>/dev/null
  if [[ -n $command_pid ]]; then
    kill "$command_pid"
    for _ in {1..20}; do kill -0 "$command_pid" && sleep 0.1; done
  fi
  # Tests leave a file for each operator that is running, in case they are killed before they can stop it.
  for file in "$INSTALLGATE_TEST_CLUSTER"/*.pid; do kill -KILL "$(cat "$file")"; done
  for pid in $(jobs -rp); do kill -KILL "$pid"; done
  wait
  # A node's processes die a moment after the process that held their namespaces.
  for _ in {1..20}; do
    remove_container_cgroups && rm -rf "$INSTALLGATE_TEST_CLUSTER" && return
    sleep 0.2
  done
  rm -rf "$INSTALLGATE_TEST_CLUSTER"
}

# No namespace holds these, so they would outlive the node.
remove_container_cgroups() {
  local container cgroup
  for container in "$INSTALLGATE_TEST_CLUSTER"/containerd/io.containerd.runtime.v2.task/k8s.io/*; do
    [[ -d $container ]] || continue
    for cgroup in /sys/fs/cgroup/{,*/}k8s.io/"${container##*/}"; do
      [[ ! -d $cgroup ]] || rmdir "$cgroup" || return
    done
  done
}

clean_up_on_exit() {
  trap clean_up EXIT
  trap 'exit 129' HUP
  trap 'exit 130' INT
  trap 'exit 141' PIPE
  trap 'exit 143' TERM
}
