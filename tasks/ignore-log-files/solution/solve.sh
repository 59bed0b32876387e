#!/bin/bash
set -e
echo '*.log' >.gitignore
