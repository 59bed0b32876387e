#!/bin/bash
set -e
sed -i 's/except ValueError/except (ValueError, IndexError, ZeroDivisionError)/; $a\    sys.exit(1)' calc.py
sed -i 's/r".*"/r"\\d+|\\S"/' lexer.py
python3 - <<'PY'
from pathlib import Path

path = Path("grammar.py")
source = path.read_text()
for old, new in [
    ("    return terms(tokens)\n", """    value = terms(tokens)
    if tokens:
        raise ValueError("leftover tokens")
    return value


def divide(left, right):
    quotient = abs(left) // abs(right)
    return quotient if (left < 0) == (right < 0) else -quotient
"""),
    ("if operator := ", "while operator := "),
    ("right = terms", "right = factors"),
    ("value // right", "divide(value, right)"),
    ("**= atom", "**= power"),
    ("-atom", "-power"),
    ('take(tokens, ")")', 'if not take(tokens, ")"):\n            raise ValueError("unclosed parenthesis")'),
]:
    source = source.replace(old, new)
path.write_text(source)
PY
