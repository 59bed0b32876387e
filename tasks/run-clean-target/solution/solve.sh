#!/bin/bash
set -e
make clean
