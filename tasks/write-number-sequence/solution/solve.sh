#!/bin/bash
set -e
seq 20 >sequence.txt
