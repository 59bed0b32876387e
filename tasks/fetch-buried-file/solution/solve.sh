#!/bin/bash
set -e
find storage -name ticket.txt -exec cp {} . \;
