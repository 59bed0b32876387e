#!/bin/bash
set -e
cp -r light dark
