#!/bin/bash
# Runs a command against a real Docker engine of its own, which needs no registry and has no way out
# to any network. Needs root, and on Debian: apt-get install docker.io mmdebstrap.
#
#   scripts/with-docker.sh cargo test
#
# The base image is Debian 12, built from this machine's apt sources and kept in EVOLVE_DOCKER_DIR. It
# stands in for the images that the starter tasks name, so scores on it are not official.
set -euo pipefail

[ $# -gt 0 ] || { echo "usage: $0 COMMAND..." >&2; exit 2; }
for tool in dockerd docker mmdebstrap unshare; do
  command -v "$tool" >/dev/null || { echo "$tool is missing: apt-get install docker.io mmdebstrap" >&2; exit 1; }
done

state=${EVOLVE_DOCKER_DIR:-/var/tmp/evolve-docker}
mkdir -p "$state"
unset DOCKER_CONTEXT
export DOCKER_HOST=unix://$state/docker.sock DOCKER_CONFIG=$state/config
export EVOLVE_TEST_IMAGE=python:3.12-bookworm

if ! docker info >/dev/null 2>&1; then
  # In a network namespace of its own, the bridges that compose tasks need never touch the host's.
  echo '{}' >"$state/daemon.json"
  apart=(unshare --net)
  [ -z "${EVOLVE_TEST_REGISTRY:-}" ] || apart=() # with-kubernetes.sh has made one, with its registry in it.
  "${apart[@]}" dockerd --config-file "$state/daemon.json" --host "$DOCKER_HOST" \
    --data-root "$state/data" --exec-root "$state/run" --pidfile "$state/docker.pid" \
    --iptables=false --ip-forward=false --ip-masq=false >"$state/dockerd.log" 2>&1 &
  engine=$!
  trap 'kill "$engine" 2>/dev/null; wait "$engine" || true' EXIT
  for _ in $(seq 300); do
    docker info >/dev/null 2>&1 && break
    kill -0 "$engine" 2>/dev/null || break
    sleep 0.1
  done
  docker info >/dev/null 2>&1 || { tail -n 20 "$state/dockerd.log" >&2; exit 1; }
fi

if ! docker image inspect "$EVOLVE_TEST_IMAGE" >/dev/null 2>&1; then
  sources=()
  for file in /etc/apt/sources.list /etc/apt/sources.list.d/debian.sources; do
    [ ! -s "$file" ] || sources+=("$file")
  done
  mmdebstrap --quiet --variant=apt --include=python3,python3-pytest,git,make,gcc,libc6-dev,procps \
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
    bookworm "$state/base.tar" "${sources[@]}"
  docker import "$state/base.tar" "$EVOLVE_TEST_IMAGE" >/dev/null
  rm "$state/base.tar"
fi

if ! docker compose version >/dev/null 2>&1 && command -v micromamba >/dev/null; then
  micromamba create --quiet --yes --prefix "$state/compose" --channel conda-forge docker-compose >&2
  mkdir -p "$DOCKER_CONFIG/cli-plugins"
  ln -sf "$(find "$state/compose" -name docker-compose -type f | head -n 1)" "$DOCKER_CONFIG/cli-plugins/"
fi

"$@"
