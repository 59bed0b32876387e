#!/bin/bash
set -e
python3 -c 'import json; print(json.load(open("manifest.json"))["version"])' >version.txt
