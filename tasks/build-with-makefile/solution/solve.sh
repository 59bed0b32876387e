#!/bin/bash
set -e
make
