#!/bin/bash
set -e
cat intro.txt body.txt >book.txt
