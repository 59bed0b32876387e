#!/bin/bash
set -e
tac route.txt >return.txt
