#!/bin/bash
set -e
patch rate.py rate.patch
