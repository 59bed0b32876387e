#!/bin/bash
set -e
python3 - <<'END'
import itertools
import pathlib
import random

draw = random.Random(1)
who = "miller girl farmer baker carter".split()
how = "slowly quietly gladly rarely often finally carefully suddenly proudly wearily".split()
did = "watched mended carried counted painted followed opened remembered measured praised".split()
kind = "old narrow bright heavy silent distant broken wet golden hidden".split()
what = "bridge rope river basket arrow".split()
sentences = list(itertools.product(who, how, did, kind, what))
for name in ["retold.txt"]:
    path = pathlib.Path(name)
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join("The {} {} {} the {} {}.\n".format(*it) for it in draw.sample(sentences, 20)))
END
