#!/bin/bash
set -e
python3 - <<'PY'
import gzip
import json
from datetime import datetime
from pathlib import Path


def east(line):
    time, user, path = line.split()
    return datetime.fromisoformat(time).timestamp(), user, path


def west(line):
    event = json.loads(line)
    return event["ms"] / 1000, event["user"], event["path"]


times = {}
for log in Path("logs").glob("*st.*"):
    parse = east if log.name.startswith("east") else west
    for line in (gzip.open if log.suffix == ".gz" else open)(log, "rt"):
        try:
            time, user, path = parse(line)
        except ValueError:
            continue
        if user not in ("-", None) and path.split("?")[0] != "/health":
            times.setdefault(user.lower(), []).append(time)
with open("sessions.csv", "w") as out:
    print("user,sessions,longest_seconds", file=out)
    for user in sorted(times):
        sessions = []
        for time in sorted(times[user]):
            if not sessions or time - sessions[-1][-1] > 1800:
                sessions.append([])
            sessions[-1].append(time)
        print(user, len(sessions), int(max(s[-1] - s[0] for s in sessions)), sep=",", file=out)
PY
