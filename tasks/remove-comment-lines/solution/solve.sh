#!/bin/bash
set -e
sed -i '/^#/d' hosts.conf
