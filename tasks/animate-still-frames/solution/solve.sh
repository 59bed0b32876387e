#!/bin/bash
set -e
ffmpeg -v error -framerate 1 -i frames/%d.ppm -vf scale=64:32 -pix_fmt yuv420p slides.mp4
