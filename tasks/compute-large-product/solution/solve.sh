#!/bin/bash
set -e
echo $((4817 * 2963)) >product.txt
