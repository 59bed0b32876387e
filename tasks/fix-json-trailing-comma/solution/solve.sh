#!/bin/bash
set -e
sed -i 's/,}/}/' options.json
