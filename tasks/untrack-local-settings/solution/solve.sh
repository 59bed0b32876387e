#!/bin/bash
set -e
git rm -q --cached local.cfg
