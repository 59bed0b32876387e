#!/bin/bash
set -e
sed -i 's/data/input/' show.sh
