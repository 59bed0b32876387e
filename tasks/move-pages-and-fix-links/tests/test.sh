#!/bin/bash
export LC_ALL=C

same() { [ "$1" = "$2" ] || { printf 'expected:\n%s\ngot:\n%s\n' "$2" "$1"; return 1; }; }
# holds FILE LINE...: these lines, ignoring trailing blanks.
holds() {
  test -f "$1"
  same "$(sed 's/[[:space:]]*$//' "./$1")" "$(printf '%s\n' "${@:2}")"
}
files_in() { (cd "$1" && find . ! -type d -printf '%P\n' | sort | paste -sd ' '); }

(
  set -e
  same "$(files_in docs)" 'faq.md guide/start/install.md guide/usage.md index.md plugins/setup.md reference/api.md'
  cd docs
  holds index.md '# Home' \
    'Read [setup.md](guide/start/install.md), then the [API](reference/api.md#calls) and [usage](guide/usage.md).' \
    'See [upstream](https://example.invalid/setup.md).'
  holds guide/start/install.md '# Setup' \
    'Back [home](../../index.md), on to [usage](../usage.md#first-run), or [up](#setup).' \
    'Stuck? See the [FAQ](../../faq.md).'
  holds guide/usage.md '# Usage' \
    'After [setup](start/install.md), call the [API](../reference/api.md).' \
    'Links look like `[API](api.md)`. See [plugin setup](../plugins/setup.md).'
  holds reference/api.md '# API' 'See [usage](../guide/usage.md) and the [FAQ](../faq.md#limits).'
  holds faq.md '# FAQ' 'Try [setup](guide/start/install.md#setup) or go [home](index.md).'
  holds plugins/setup.md '# Plugin setup' 'Do the [main setup](../guide/start/install.md) before [this one](setup.md).'
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
