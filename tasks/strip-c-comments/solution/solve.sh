#!/bin/bash
set -e
cat >uncomment.py <<'PY'
import re
import sys

TOKEN = re.compile(r'''"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|//(?:\\\n|[^\n])*|/\*.*?\*/|/\*''', re.S)


def replace(match):
    text = match[0]
    if text == "/*":
        sys.exit(2)
    if text[0] != "/":
        return text
    return (" " if text[1] == "*" else "") + "\n" * text.count("\n")


sys.stdout.write(TOKEN.sub(replace, sys.stdin.read()))
PY
