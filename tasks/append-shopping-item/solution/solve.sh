#!/bin/bash
set -e
echo rice >>shopping.txt
