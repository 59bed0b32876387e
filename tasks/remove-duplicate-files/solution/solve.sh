#!/bin/bash
set -e
sha256sum scans/* | awk 'seen[$1]++ { print $2 }' | xargs rm
