#!/bin/bash
set -e
cat >toc.py <<'PY'
import re
import sys
from collections import Counter

fence, uses = None, Counter()
for line in open(sys.argv[1]).read().splitlines():
    if fence:
        if line.startswith(fence) and not line.strip(fence[0]):
            fence = None
    elif match := re.match(r"`{3,}|~{3,}", line):
        fence = match[0]
    elif match := re.match(r"(#{1,6}) (.*)", line):
        level = len(match[1])
        title = re.sub(r" +#+$", "", match[2].strip())
        base = re.sub(r"[^\w -]|_", "", title.lower()).replace(" ", "-")
        anchor = f"{base}-{uses[base]}" if uses[base] else base
        uses[base] += 1
        if level in (2, 3):
            print(f"{'  ' * (level - 2)}- [{title}](#{anchor})")
PY
