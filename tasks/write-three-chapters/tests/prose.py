"""prose.py WORDS FILE... [-- SOURCE...]: each file has that many words, and no passage is repeated or copied."""

import re
import sys
from pathlib import Path

PASSAGE = 8


def words(name):
    return re.findall(r"[a-z']+", Path(name).read_text().lower())


def passages(text):
    return [tuple(text[at : at + PASSAGE]) for at in range(len(text) - PASSAGE + 1)]


written, _, sources = " ".join(sys.argv[2:]).partition(" -- ")
seen = {passage for name in sources.split() for passage in passages(words(name))}
for name in written.split():
    text = words(name)
    if len(text) < int(sys.argv[1]) or len(set(text)) < len(text) ** 0.6:
        sys.exit(f"{name} has {len(text)} words, {len(set(text))} of them different")
    for passage in passages(text):
        if passage in seen:
            sys.exit(f"{name} repeats: {' '.join(passage)}")
        seen.add(passage)
