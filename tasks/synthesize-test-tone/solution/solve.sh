#!/bin/bash
set -e
ffmpeg -v error -f lavfi -i sine=440:d=2 -ar 16000 tone.wav
