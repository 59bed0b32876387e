#!/bin/bash
# Runs a command beside a real one-node Kubernetes cluster, an image registry and with-docker.sh's engine. All of
# them, and the command, are in a network namespace with no way out. Needs root and micromamba, and on Debian:
# apt-get install docker.io mmdebstrap containernetworking-plugins docker-registry iproute2
#
#   scripts/with-kubernetes.sh cargo test --offline
#
# The cluster has no controller manager, and nothing in it enforces a NetworkPolicy.
set -euo pipefail

[ $# -gt 0 ] || { echo "usage: $0 COMMAND..." >&2; exit 2; }
script=$(realpath "$0")
scripts=$(dirname "$script")
tools=$(dirname "$scripts")/.tools/kubernetes
state=${EVOLVE_KUBERNETES_DIR:-/var/tmp/evolve-kubernetes}
node=10.88.250.1
export PATH=$PATH:$tools/bin KUBECONFIG=$state/run/kubeconfig

wait_for() {
  for _ in $(seq 1200); do
    "$@" >/dev/null 2>&1 && return
    sleep 0.1
  done
  echo "gave up on \`$*\`; the logs are in $state/run" >&2
  exit 1
}

write_settings() {
  local token
  token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
  echo "$token,admin,admin,system:masters" >tokens.csv
  openssl genrsa -out accounts.key 2048 2>/dev/null
  cat >kubeconfig <<END
{apiVersion: v1, kind: Config, current-context: test,
 clusters: [{name: test, cluster: {server: "https://127.0.0.1:6443", insecure-skip-tls-verify: true}}],
 users: [{name: test, user: {token: "$token"}}],
 contexts: [{name: test, context: {cluster: test, user: test}}]}
END
  cat >containerd.toml <<END
version = 2
root = "$state/containerd"
state = "/run/containerd"
grpc.address = "$PWD/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "docker.io/library/pause:test"
disable_apparmor = true
restrict_oom_score_adj = true
cni = { bin_dir = "/usr/lib/cni", conf_dir = "$PWD/cni" }
END
  mkdir cni
  cat >cni/pods.conflist <<END
{"cniVersion": "0.4.0", "name": "pods", "plugins": [
  {"type": "bridge", "bridge": "pods0", "ipam": {"type": "host-local", "subnet": "10.88.0.0/20"}}]}
END
  cat >kubelet.yaml <<END
---
{apiVersion: kubelet.config.k8s.io/v1beta1, kind: KubeletConfiguration,
 containerRuntimeEndpoint: "unix://$PWD/containerd.sock", volumePluginDir: "$PWD/volumes",
 featureGates: {KubeletInUserNamespace: true}, failSwapOn: false,
 cgroupDriver: cgroupfs, cgroupsPerQOS: false, enforceNodeAllocatable: [], makeIPTablesUtilChains: false,
 resolvConf: "", imageGCHighThresholdPercent: 100, evictionHard: {memory.available: 100Mi},
 authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}, authorization: {mode: AlwaysAllow}}
END
  cat >registry.yaml <<END
{version: 0.1, storage: {filesystem: {rootdirectory: "$state/registry"}}, http: {addr: "127.0.0.1:5000"}}
END
}

# Process 1 of the cluster's namespaces.
run_cluster() {
  cd "$state/run"
  for folder in /run /var/lib /var/log; do mount -t tmpfs tmpfs $folder; done
  mount --bind -o ro /proc/sys /proc/sys
  mount --make-rshared /
  hostname node
  ip link set lo up
  ip link add node0 type bridge
  ip address add $node/32 dev node0
  ip link set node0 up

  containerd --config containerd.toml >containerd.log 2>&1 &
  docker-registry serve registry.yaml >registry.log 2>&1 &
  etcd --data-dir /var/lib/etcd >etcd.log 2>&1 &
  kube-apiserver --etcd-servers=http://127.0.0.1:2379 --cert-dir=certificates --token-auth-file=tokens.csv \
    --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key \
    --service-account-issuer=https://test.invalid --service-cluster-ip-range=10.96.0.0/24 \
    --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --kubelet-preferred-address-types=InternalIP \
    --authorization-mode=RBAC --disable-admission-plugins=ServiceAccount,TaintNodesByCondition >api.log 2>&1 &
  wait_for ctr --address containerd.sock version
  if [ ! -f "$state/containerd/imported" ]; then
    ctr --address containerd.sock --namespace k8s.io images import "$state/images.tar" >import.log
    touch "$state/containerd/imported"
  fi
  wait_for kubectl get --raw /readyz
  kube-scheduler --kubeconfig kubeconfig --leader-elect=false --secure-port=0 >scheduler.log 2>&1 &
  # Only in a user namespace does the kubelet put up with kernel settings that it cannot change.
  unshare --user --map-root-user kubelet --config kubelet.yaml --kubeconfig kubeconfig --node-ip $node >kubelet.log 2>&1 &
  wait
}

stop_cluster() {
  "${inside[@]}" kubectl delete pods --all --all-namespaces --timeout=30s >/dev/null 2>&1 || true
  kill -KILL "$cluster"
  wait "$cluster" 2>/dev/null || true
  sleep 1
  find /sys/fs/cgroup/{,*/}k8s.io -depth -type d -delete 2>/dev/null || true
}

if [ "$1" = --run-cluster ]; then
  run_cluster
  exit
fi

if [ ! -x "$tools/bin/kubelet" ]; then
  micromamba create --quiet --yes --prefix "$tools" --channel conda-forge \
    kubernetes-server=1.34 kubernetes-node=1.34 kubernetes-client=1.34 etcd >&2
fi
mkdir -p "$state"
if [ ! -f "$state/images.tar" ]; then
  # shellcheck disable=SC2016 # The image's name is set by with-docker.sh.
  "$scripts/with-docker.sh" bash -ec '
    printf "FROM %s\nENTRYPOINT [\"sleep\", \"infinity\"]\n" "$EVOLVE_TEST_IMAGE" | docker build --quiet --tag pause:test - >&2
    docker save "$EVOLVE_TEST_IMAGE" pause:test' >"$state/images.part"
  mv "$state/images.part" "$state/images.tar"
fi
rm -rf "$state/run"
mkdir -m 700 "$state/run"
(cd "$state/run" && write_settings)

unshare --net --mount --uts --pid --fork --kill-child --mount-proc "$script" --run-cluster &
cluster=$!
inside=(nsenter "--net=/proc/$cluster/ns/net")
trap stop_cluster EXIT
wait_for test -f "$state/run/kubelet.log"
wait_for "${inside[@]}" kubectl wait --for=condition=Ready node/node --timeout=1s

EVOLVE_TEST_REGISTRY=127.0.0.1:5000/tasks "${inside[@]}" "$scripts/with-docker.sh" "$@"
