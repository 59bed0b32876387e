#!/bin/bash
set -e
git merge -q footer
