#!/bin/bash
set -e
tr a-z A-Z <notice.txt >loud.txt
