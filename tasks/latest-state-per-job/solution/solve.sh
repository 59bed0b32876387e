#!/bin/bash
set -e
python3 - <<'PY'
import json

events = []
for line in open("events.jsonl"):
    try:
        events.append(json.loads(line))
    except ValueError:
        continue
events.sort(key=lambda event: event["seq"])
with open("states.json", "w") as out:
    json.dump({event["job"]: event["state"] for event in events}, out)
PY
