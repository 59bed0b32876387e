#!/bin/bash
set -e
python3 - <<'PY'
import base64
import gzip
import hashlib
from pathlib import Path

order = Path("manifest.txt").read_text().split()
pieces = {}
for path in Path("recovered").rglob("*"):
    data = path.read_bytes() if path.is_file() else b""
    while data:
        pieces[hashlib.sha256(data).hexdigest()] = data
        try:
            if data.startswith(b"\x1f\x8b"):
                data = gzip.decompress(data)
            else:
                data = base64.b64decode(data.replace(b"\n", b""), validate=True)
        except (ValueError, EOFError):
            break
Path("survey.tar.gz").write_bytes(b"".join(pieces[digest] for digest in order))
PY
mkdir restored
tar -xzf survey.tar.gz -C restored
