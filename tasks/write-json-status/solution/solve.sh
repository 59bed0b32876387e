#!/bin/bash
set -e
echo '{"state": "ready"}' >status.json
