#!/bin/bash
set -e
git init -q
