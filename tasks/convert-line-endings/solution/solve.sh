#!/bin/bash
set -e
sed -i 's/\r$//' export.txt
