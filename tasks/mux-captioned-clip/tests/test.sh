#!/bin/bash
export LC_ALL=C

same() { [ "$1" = "$2" ] || { printf 'expected:\n%s\ngot:\n%s\n' "$2" "$1"; return 1; }; }
# probe FILE ENTRIES: what ffprobe says of it, on one line.
probe() { ffprobe -v error -show_entries "$2" -of default=nw=1:nk=1 "$1" | paste -sd' '; }
# lasts FILE SECONDS: to within a tenth of a second.
lasts() { awk -v got="$(probe "$1" format=duration)" -v want="$2" 'BEGIN { print got; exit (got - want) ^ 2 > 0.01 }'; }

(
  set -e
  same "$(probe clip.mkv stream=codec_type | tr ' ' '\n' | sort | paste -sd,)" audio,subtitle,video
  probe clip.mkv stream=width,height | grep -q "160 120"
  probe clip.mkv stream=codec_name,channels | grep -q "flac 2"
  probe clip.mkv stream_tags=language | grep -qw eng
  lasts clip.mkv 4
  ffmpeg -v error -i clip.mkv -map 0:s -f srt - | grep -q Rolling
)
reward=$(($? == 0))

mkdir -p /logs/verifier
rm -f /logs/verifier/reward.json
echo "$reward" >/logs/verifier/reward.txt
