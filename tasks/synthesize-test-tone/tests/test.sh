#!/bin/bash
export LC_ALL=C

same() { [ "$1" = "$2" ] || { printf 'expected:\n%s\ngot:\n%s\n' "$2" "$1"; return 1; }; }
# probe FILE ENTRIES: what ffprobe says of it, on one line.
probe() { ffprobe -v error -show_entries "$2" -of default=nw=1:nk=1 "$1" | paste -sd' '; }
# lasts FILE SECONDS: to within a tenth of a second.
lasts() { awk -v got="$(probe "$1" format=duration)" -v want="$2" 'BEGIN { print got; exit (got - want) ^ 2 > 0.01 }'; }

(
  set -e
  same "$(probe tone.wav stream=sample_rate,channels)" "16000 1"
  lasts tone.wav 2
  crossings=$(ffmpeg -i tone.wav -af astats -f null - 2>&1 | sed -n 's/.*Zero crossings: //p' | head -n 1)
  test "$crossings" -gt 1700
  test "$crossings" -lt 1820
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
