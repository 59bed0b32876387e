#!/bin/bash
set -e
chmod 600 deploy.key
