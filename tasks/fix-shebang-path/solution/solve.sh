#!/bin/bash
set -e
sed -i '1s/bsah/bash/' shout.sh
