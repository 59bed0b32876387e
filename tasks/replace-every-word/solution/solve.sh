#!/bin/bash
set -e
sed -i 's/cat/fox/g' story.txt
