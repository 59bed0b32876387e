#!/bin/bash
set -e
mkdir -p var/cache/pages
touch var/cache/pages/ready
