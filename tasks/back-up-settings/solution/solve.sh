#!/bin/bash
set -e
cp settings.ini settings.ini.bak
