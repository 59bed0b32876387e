#!/bin/bash
set -e
sed -i -e '1i #include <ctype.h>' -e '/int spare/d; s/size_t i/int i/; s/%d/%zu/' initials.c
