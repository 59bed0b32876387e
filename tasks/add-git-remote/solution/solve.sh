#!/bin/bash
set -e
git remote add backup /srv/mirror.git
