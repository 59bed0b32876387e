#!/bin/sh
echo "deploying"
