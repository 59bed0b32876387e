#!/bin/bash
set -e
git commit -qam 'Update hours'
