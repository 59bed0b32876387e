from decimal import Decimal


def parse(text):
    return Decimal(float(text.replace(",", "", 1)))


def to_cents(amount):
    return amount.quantize(Decimal("0.01"))
