#!/bin/bash
set -e
ffmpeg -v error -f lavfi -i testsrc=d=4:s=160x120 -f lavfi -i sine=d=4 -i captions.srt \
  -map 0 -map 1 -map 2 -ac 2 -c:a flac -c:s srt -metadata:s:s:0 language=eng clip.mkv
