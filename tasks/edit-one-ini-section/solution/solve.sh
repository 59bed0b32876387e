#!/bin/bash
set -e
sed -i -e '/^\[cache\]/,/^\[mail\]/s/^timeout.*/timeout = 45/' -e '/^\[database\]/a retries = 2' service.ini
