#!/bin/bash
set -e
sed -i -e 's/\$2/"$2"/' -e 's/\$file/"$file"/' -e 's|\$(ls \$1/\*.txt)|"$1"/*.txt|' -e '1a shopt -s nullglob' collect.sh
