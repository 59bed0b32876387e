#!/bin/bash
set -e
: >server.log
