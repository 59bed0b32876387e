#!/bin/bash
set -e
sort birds.txt >sorted.txt
