#!/bin/bash
set -e
diff -u old.txt new.txt >change.diff || true
