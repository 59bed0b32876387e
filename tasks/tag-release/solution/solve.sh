#!/bin/bash
set -e
git tag v1.0
