#!/bin/bash
set -e
python3 - <<'PY'
from functools import reduce
from operator import xor

data = open("capture.bin", "rb").read()
offsets, at = {}, 0
with open("readings.csv", "w") as out:
    print("sensor,celsius", file=out)
    while 0 <= (at := data.find(b"\xaa\x55", at)) < len(data) - 4:
        end = at + 5 + data[at + 3]
        if end > len(data) or reduce(xor, data[at + 2:end]):
            at += 1
            continue
        kind, payload = data[at + 2], data[at + 4:end - 1]
        sensor = int.from_bytes(payload[:2], "big")
        value = int.from_bytes(payload[2:], "little", signed=True)
        if kind == 1:
            print(f"{sensor},{(value + offsets.get(sensor, 0)) / 10:.1f}", file=out)
        elif kind == 2:
            offsets[sensor] = value
        at = end
PY
