#!/bin/bash
# Takes a screenshot of a report with Chromium. An address such as report.html#trial-ID shows that trace.
set -euo pipefail

if [ $# -lt 2 ]; then
  echo "usage: $0 REPORT.html[#PLACE] IMAGE.png [HEIGHT] [WIDTH]" >&2
  exit 2
fi
report=$(realpath -e "${1%%#*}")
place=${1#"${1%%#*}"}
profile=$(mktemp -d)
trap 'rm -rf "$profile"' EXIT

flags=(--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
  --disable-component-update --disable-sync --hide-scrollbars --log-level=3 --virtual-time-budget=5000)
# Chromium refuses to start as root with its own sandbox.
if [ "$(id -u)" = 0 ]; then flags+=(--no-sandbox); fi
chromium "${flags[@]}" --user-data-dir="$profile" --window-size="${4:-1280},${3:-1000}" \
  --screenshot="$(realpath "$2")" "file://$report$place"
