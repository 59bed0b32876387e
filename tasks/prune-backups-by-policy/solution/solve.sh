#!/bin/bash
set -e
python3 - <<'PY'
import re
from pathlib import Path

keep = set(Path("holds.txt").read_text().splitlines())
backups, complete = [], {}
for path in sorted(Path("store").iterdir()):
    match = re.fullmatch(r"(.+)-(\d{4}-\d\d)-\d\d\.dump", path.name)
    if match:
        backups.append(path)
        if path.read_text().splitlines()[-1] == "END":
            complete.setdefault(match[1], []).append((match[2], path.name))
for dated in complete.values():
    keep.update(name for _, name in dated[-2:])
    keep.update(dict(reversed(dated)).values())
for path in backups:
    if path.name not in keep:
        path.unlink()
PY
