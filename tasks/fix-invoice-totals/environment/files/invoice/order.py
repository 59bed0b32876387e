import csv
from dataclasses import dataclass
from decimal import Decimal

from . import money


@dataclass
class Line:
    kind: str
    quantity: int
    price: Decimal


def read_lines(path):
    lines = {}
    with open(path, newline="") as order:
        for row in csv.DictReader(order):
            line = Line(row["kind"], 0, money.parse(row["price"]))
            lines.setdefault(row["item"], line)
            line.quantity += int(row["quantity"])
    return lines.values()
