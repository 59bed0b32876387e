#!/bin/bash
set -e
git branch -m main trunk
