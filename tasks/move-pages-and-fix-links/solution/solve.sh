#!/bin/bash
set -e
python3 - <<'PY'
import os
import re
from pathlib import Path

moves = dict(line.split() for line in open("moves.txt"))
os.chdir("docs")
for page in list(Path().rglob("*.md")):
    new = Path(moves.get(str(page), page))

    def relink(match):
        if not match[1] or "://" in match[1]:
            return match[0]
        goal = os.path.normpath(page.parent / match[1])
        return "](" + os.path.relpath(moves.get(goal, goal), new.parent)

    text = re.sub(r"`[^`]*`|\]\(([^)#]*)", relink, page.read_text())
    page.unlink()
    new.parent.mkdir(parents=True, exist_ok=True)
    new.write_text(text)
PY
