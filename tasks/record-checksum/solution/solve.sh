#!/bin/bash
set -e
sha256sum firmware.txt >firmware.sha256
