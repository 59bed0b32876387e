#!/bin/bash
export LC_ALL=C

same() { [ "$1" = "$2" ] || { printf 'expected:\n%s\ngot:\n%s\n' "$2" "$1"; return 1; }; }
# probe FILE ENTRIES: what ffprobe says of it, on one line.
probe() { ffprobe -v error -show_entries "$2" -of default=nw=1:nk=1 "$1" | paste -sd' '; }
# lasts FILE SECONDS: to within a tenth of a second.
lasts() { awk -v got="$(probe "$1" format=duration)" -v want="$2" 'BEGIN { print got; exit (got - want) ^ 2 > 0.01 }'; }

(
  set -e
  same "$(probe slides.mp4 stream=width,height,pix_fmt)" "64 32 yuv420p"
  lasts slides.mp4 3
  brightest=$(ffmpeg -v error -i slides.mp4 -vf fps=1,scale=1:1 -pix_fmt rgb24 -f rawvideo - | od -An -tu1 -w3 | awk '{ print ($1 > 200) ($2 > 200) ($3 > 200) }')
  same "$(echo $brightest)" "100 010 001"
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
