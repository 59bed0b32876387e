#!/bin/bash
set -e
sed -i 's/pritn/print/' greet.py
