#!/bin/bash
set -e
echo 'Good morning' >greeting.txt
