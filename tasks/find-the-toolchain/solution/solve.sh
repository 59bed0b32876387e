#!/bin/bash
set -e
make CC=vendor/sdk-2.3/host/tools/board-cc
