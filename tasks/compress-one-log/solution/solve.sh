#!/bin/bash
set -e
gzip server.log
