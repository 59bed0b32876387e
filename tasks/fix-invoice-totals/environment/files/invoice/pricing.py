from decimal import Decimal

from .money import to_cents

DISCOUNTS = [(10, Decimal("0.05")), (50, Decimal("0.12"))]
TAX = Decimal("0.20")


def amount(line):
    off = next((rate for least, rate in DISCOUNTS if line.quantity > least), 0)
    return to_cents(line.quantity * line.price * (1 - off))


def total(lines):
    tax = sum(to_cents(amount(line) * TAX) for line in lines if line.kind != "food")
    return sum(amount(line) for line in lines) + tax
