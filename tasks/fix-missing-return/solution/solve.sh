#!/bin/bash
set -e
echo '    return result' >>shapes.py
