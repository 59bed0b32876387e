#!/bin/bash
set -e
python3 - <<'END'
import itertools
import pathlib
import random

draw = random.Random(1)
who = "keeper sailor pilot cook child stranger diver clerk".split()
how = "slowly quietly gladly rarely often finally carefully suddenly proudly wearily".split()
did = "watched mended carried counted painted followed opened remembered measured praised".split()
kind = "old narrow bright heavy silent distant broken wet golden hidden".split()
what = "lamp stair boat rope shore window bell gull chart door".split()
sentences = list(itertools.product(who, how, did, kind, what))
for name in ["chapters/1.md", "chapters/2.md", "chapters/3.md"]:
    path = pathlib.Path(name)
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join("The {} {} {} the {} {}.\n".format(*it) for it in draw.sample(sentences, 50)))
END
