#!/bin/bash
set -e
git add recipe.txt
