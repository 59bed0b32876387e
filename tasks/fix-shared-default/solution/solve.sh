#!/bin/bash
set -e
sed -i 's/items=\[\]/items=()/; s/self.items = items/self.items = list(items)/' basket.py
