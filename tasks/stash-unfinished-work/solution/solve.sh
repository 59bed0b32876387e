#!/bin/bash
set -e
git stash
