#!/bin/bash
set -e
mkdir reports
