#!/bin/bash
set -e
python3 - <<'PY'
import re
from pathlib import Path

diary = Path("diary.txt")
iso = lambda m: f"{m[3]}-{int(m[2]):02}-{int(m[1]):02}"
diary.write_text(re.sub(r"\b(\d\d?)/(\d\d?)/(\d{4})\b", iso, diary.read_text()))
PY
