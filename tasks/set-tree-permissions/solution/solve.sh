#!/bin/bash
set -e
find public -type d -exec chmod 750 {} +
find public -type f -exec chmod 640 {} +
find public -type f -name '*.sh' -exec chmod 700 {} +
