#!/bin/bash
set -e
paste cities.txt codes.txt >table.txt
