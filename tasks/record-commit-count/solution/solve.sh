#!/bin/bash
set -e
git rev-list --count HEAD >commits.txt
