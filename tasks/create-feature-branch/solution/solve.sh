#!/bin/bash
set -e
git branch feature
