#!/bin/bash
set -e
python3 - <<'PY'
import csv
import json

rows = list(csv.DictReader(open("plants.csv")))
for row in rows:
    row["height_cm"] = int(row["height_cm"]) if row["height_cm"] else None
    row["edible"] = row["edible"] == "yes"
with open("plants.json", "w") as out:
    json.dump(rows, out)
PY
