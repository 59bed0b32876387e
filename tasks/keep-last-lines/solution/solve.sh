#!/bin/bash
set -e
tail -n 3 events.txt >recent.txt
