#!/bin/bash
set -e
git commit -q --amend -m 'Add license'
