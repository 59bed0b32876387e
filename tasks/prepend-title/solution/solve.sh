#!/bin/bash
set -e
sed -i '1i Agenda' meeting.txt
