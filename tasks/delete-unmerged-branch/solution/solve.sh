#!/bin/bash
set -e
git branch -D experiment
