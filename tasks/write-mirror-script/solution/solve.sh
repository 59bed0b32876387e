#!/bin/bash
set -e
cat >mirror.py <<'PY'
import shutil
import stat
import sys
from pathlib import Path


def kind(path):
    return stat.S_IFMT(path.lstat().st_mode)


def mirror(source, dest):
    dest.mkdir(parents=True, exist_ok=True)
    entries = {path.name: path for path in source.iterdir()}
    for old in list(dest.iterdir()):
        if old.is_symlink() or old.name not in entries or kind(old) != kind(entries[old.name]):
            if kind(old) == stat.S_IFDIR:
                shutil.rmtree(old)
            else:
                old.unlink()
    for name, path in entries.items():
        copy = dest / name
        if path.is_symlink():
            copy.symlink_to(path.readlink())
        elif path.is_dir():
            mirror(path, copy)
        else:
            if not copy.exists() or copy.read_bytes() != path.read_bytes():
                copy.unlink(missing_ok=True)
                shutil.copyfile(path, copy)
            shutil.copymode(path, copy)


mirror(Path(sys.argv[1]), Path(sys.argv[2]))
PY
