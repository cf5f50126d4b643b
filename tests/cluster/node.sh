#!/usr/bin/env bash
# Runs a command on a Kubernetes node that exists only for it: tests/cluster/node.sh BUILD_DIR COMMAND...
#
# The node has its own network, mounts, processes and cgroups, and no way out. It needs root and cgroup v1. It has no
# DNS and no registry, and enforces no network policy. Pods reach the command's own servers at $NODE_IP.
set -euo pipefail

build=$(realpath "$1")
shift
export NODE_IP=10.88.0.1
pods=10.88.0.0/24
services=10.89.0.0/24
state=$build/cluster
controllers=(blkio cpu cpuacct cpuset devices freezer memory pids systemd)

own_cgroup() { echo "/sys/fs/cgroup/$1$(awk -F: -v c="$1" '$2 ~ "(^|,|=)" c "(,|$)" {print $3}' /proc/self/cgroup)"; }

enter_namespaces() {
  [ -d /sys/fs/cgroup/memory ] || { echo "$0: this machine does not have cgroup v1" >&2 && exit 1; }
  groups=()
  for controller in "${controllers[@]}"; do groups+=("$(own_cgroup "$controller")/contextd-node"); done
  trap 'find "${groups[@]}" -depth -type d -delete' EXIT
  mkdir -p "${groups[@]}"
  cp "$(own_cgroup cpuset)"/cpuset.{cpus,mems} "$(own_cgroup cpuset)/contextd-node"
  rm -rf "$state" && mkdir -p "$state"/{cni,lib,log,opt}
  (
    for group in "${groups[@]}"; do echo $BASHPID >"$group/cgroup.procs"; done
    IS_NODE=1 exec unshare --cgroup --ipc --mount --net --pid --uts --fork --kill-child --mount-proc "$0" "$build" "$@"
  )
}

shield_the_machine() {
  hostname node
  mount -t tmpfs none /run
  mount --bind "$state/lib" /var/lib
  mount --bind "$state/log" /var/log
  mount --bind "$state/opt" /opt
  for folder in /proc/sys/{fs,kernel,vm} /sys/module; do mount --bind --read-only "$folder" "$folder"; done
  # The kubelet insists on these values. It reads them from plain files, and the kernel's stay as they are.
  while read -r setting value; do
    echo "$value" >"/run/${setting#*/}" && mount --bind "/run/${setting#*/}" "/proc/sys/$setting"
  done <<<$'vm/overcommit_memory 1\nkernel/panic 10\nkernel/panic_on_oops 1'
  umount --recursive /sys/fs/cgroup
  mount -t tmpfs none /sys/fs/cgroup
  for controller in "${controllers[@]}"; do
    mount --mkdir -t cgroup -o "${controller/systemd/none,name=systemd}" none "/sys/fs/cgroup/$controller"
  done
  mount --make-rshared /
}

make_network() {
  ip -batch - <<END
link set lo up
link add pods type bridge
address add $NODE_IP/24 dev pods
link set pods up
route add $services dev pods
END
  cat >cni/pods.conf <<END
{"cniVersion": "0.4.0", "name": "pods", "type": "bridge", "bridge": "pods", "isGateway": true,
 "ipam": {"type": "host-local", "subnet": "$pods", "routes": [{"dst": "$services"}]}}
END
}

daemon() { "$@" &>"log/$1.log" & }

start_control_plane() {
  local token
  token=$(openssl rand -hex 16)
  echo "$token,tester,1,system:masters" >tokens.csv
  openssl genrsa -out accounts.key
  cat >"$KUBECONFIG" <<END
current-context: node
contexts: [{name: node, context: {cluster: node, user: tester}}]
clusters: [{name: node, cluster: {server: "https://$NODE_IP:6443", certificate-authority: $state/apiserver.crt}}]
users: [{name: tester, user: {token: "$token"}}]
END
  daemon etcd --unsafe-no-fsync
  daemon kube-apiserver --bind-address=$NODE_IP --advertise-address=$NODE_IP --etcd-servers=http://127.0.0.1:2379 \
    --cert-dir=. --token-auth-file=tokens.csv --service-cluster-ip-range=$services \
    --kubelet-preferred-address-types=InternalIP --service-account-issuer=node \
    --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key
  timeout 120 sh -c 'until kubectl get --raw=/readyz >/dev/null 2>&1; do sleep 1; done'
  daemon kube-controller-manager --kubeconfig="$KUBECONFIG" --leader-elect=false
  daemon kube-scheduler --kubeconfig="$KUBECONFIG" --leader-elect=false
}

# A sandbox may not lower its processes' scores for the OOM killer, so every part keeps the one that it has.
start_worker() {
  local score
  score=$(</proc/self/oom_score_adj)
  cat >containerd.toml <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
disable_apparmor = true
restrict_oom_score_adj = true
sandbox_image = "docker.io/library/pause:test"
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "$build/tools/containernetworking-plugins/usr/lib/cni"
conf_dir = "$state/cni"
END
  cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: $NODE_IP
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
evictionHard: {memory.available: 50Mi}
failSwapOn: false
imageGCHighThresholdPercent: 100
makeIPTablesUtilChains: false
oomScoreAdj: $score
protectKernelDefaults: true
resolvConf: ""
volumePluginDir: /run/volume-plugins
END
  daemon containerd --config=containerd.toml
  daemon kubelet --config=kubelet.yaml --kubeconfig="$KUBECONFIG" --node-ip=$NODE_IP
  daemon kube-proxy --kubeconfig="$KUBECONFIG" --proxy-mode=nftables --cluster-cidr=$pods --conntrack-max-per-core=0 \
    --oom-score-adj="$score"
  kubectl wait node/node --for=create --timeout=120s
  kubectl wait node/node --for=condition=Ready --timeout=120s
}

if [ -z "${IS_NODE:-}" ]; then
  enter_namespaces "$@"
  exit
fi
unset {http,https}_proxy {HTTP,HTTPS}_PROXY
for tool in "$build"/tools/{kubernetes/bin,helm/bin,{containerd,runc,nftables}/usr/{bin,sbin}}; do PATH=$tool:$PATH; done
export KUBECONFIG=$state/kubeconfig KUBECACHEDIR=$state/cache
(cd "$state" && shield_the_machine && make_network && start_control_plane && start_worker)
"$@"
