#!/bin/bash
set -e
sed -i '/^$/d' steps.txt
