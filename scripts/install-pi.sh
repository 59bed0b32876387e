#!/bin/bash
# Packs the pinned Node and Pi as .tools/pi.tar, which `--agent pi` unpacks in each trial's sandbox.
# The archive needs nothing of a task's image but glibc. Needs Linux and micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install-node.sh
if [ .tools/pi.tar -nt .tools/npm/installed.json ] && [ .tools/pi.tar -nt .tools/node/pinned ] &&
  [ .tools/pi.tar -nt scripts/install-pi.sh ]; then
  exit 0
fi

prefix=$(realpath .tools/node)
package=.tools/npm/node_modules/@earendil-works/pi-coding-agent
kit=$(mktemp -d .tools/kit.XXXXXX)
trap 'rm -rf "$kit" "$kit.tar"' EXIT
mkdir -p "$kit"/{node/bin,node/lib,agent/bin,pi/node_modules,pi/dist/modes/interactive}

# Each program finds its libraries in ../lib. Pi looks for rg and fd in its own folder.
copy() {
  cp -L "$prefix/bin/$1" "$2/bin/"
  mkdir -p "$2/lib"
  ldd "$prefix/bin/$1" | sed -n 's/.* => \(.*\) (0x.*/\1/p' | while read -r library; do
    [[ $library != "$prefix"/* ]] || cp -L "$library" "$2/lib/"
  done
}
copy node "$kit/node"
copy rg "$kit/agent"
copy fd "$kit/agent"
cp "$package/package.json" "$kit/pi/"
cp -r .tools/npm/node_modules/jiti "$kit/pi/node_modules/"
cp -r "$package/dist/bundle" "$kit/pi/dist/"
cp -r "$package/dist/modes/interactive/theme" "$kit/pi/dist/modes/interactive/"
cat >"$kit/pi/run" <<'END'
#!/bin/sh
exec "${0%/*}/../node/bin/node" "${0%/*}/dist/bundle/cli-runtime.js" "$@"
END
chmod +x "$kit/pi/run"

# Trials are paired only under the same versions, which this file states.
version=$("$prefix/bin/node" -p "require('./$package/package.json').version")
echo "Pi $version on Node $("$prefix/bin/node" -p process.versions.node)" >"$kit/VERSION"
tar -C "$kit" --owner=0 --group=0 --mode=go+rX -cf "$kit.tar" VERSION agent node pi
mv "$kit.tar" .tools/pi.tar
echo "Packed $(cat "$kit/VERSION") as $PWD/.tools/pi.tar" >&2
