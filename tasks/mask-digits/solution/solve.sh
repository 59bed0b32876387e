#!/bin/bash
set -e
sed -i 's/[0-9]/X/g' card.txt
