#!/bin/bash
set -e
split -l 2 roster.txt part-
