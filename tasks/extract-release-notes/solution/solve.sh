#!/bin/bash
set -e
awk '/^## / { inside = ($2 == "1.2"); next } inside && NF' CHANGELOG.md >notes.txt
