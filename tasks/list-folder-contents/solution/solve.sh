#!/bin/bash
set -e
ls recipes >index.txt
