#!/bin/bash
set -e
mv left.txt held.txt
mv right.txt left.txt
mv held.txt right.txt
