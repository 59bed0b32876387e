#!/bin/bash
# From a machine with only Rust to a finished phase A: installs what is missing, installs evolve, and evolves
# the starting harness on the quick tasks with the embedded student. Arguments go to `evolve cycle`.
set -euo pipefail
cd "$(dirname "$0")/.."

# The sandbox, then what the build and the starter tasks run.
declare -A package_of=([bwrap]=bubblewrap [gcc]=gcc [make]=make [git]=git [python3]=python3 [diff]=diffutils [awk]=gawk
  [patch]=patch [ffmpeg]=ffmpeg)
missing=()
for program in "${!package_of[@]}"; do
  PATH=/usr/local/bin:/usr/bin:/bin command -v "$program" >/dev/null || missing+=("${package_of[$program]}")
done

as_root() {
  if [ "$EUID" = 0 ]; then "$@"; else sudo "$@"; fi
}

if [ ${#missing[@]} -gt 0 ]; then
  echo "Installing ${missing[*]}" >&2
  if command -v apt-get >/dev/null; then
    as_root apt-get update -qq
    as_root apt-get install --yes --no-install-recommends "${missing[@]}"
  elif command -v dnf >/dev/null; then
    as_root dnf install --assumeyes "${missing[@]/ffmpeg/ffmpeg-free}"
  else
    echo "error: neither apt-get nor dnf is here" >&2
    echo "next: install ${missing[*]} with your package manager, and run this again" >&2
    exit 1
  fi
fi

cargo install --locked --path .
exec "${CARGO_INSTALL_ROOT:-${CARGO_HOME:-$HOME/.cargo}}/bin/evolve" cycle --phase A --subset quick "$@"
