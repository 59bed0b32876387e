#!/bin/bash
set -e
git restore prices.txt
