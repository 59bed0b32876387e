#!/bin/bash
set -e
rm -r cache
