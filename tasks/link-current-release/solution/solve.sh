#!/bin/bash
set -e
ln -s release-2 current
