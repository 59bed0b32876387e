#!/bin/bash
set -e
mkdir invoices
mv ./*.pdf invoices
