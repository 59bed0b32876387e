#!/bin/bash
set -e
python3 -m json.tool compact.json pretty.json
