#!/bin/bash
set -e
sed -i 's/^port=.*/port=9090/' server.conf
