#!/bin/bash
set -e
sed -i 's/float(text.replace(",", "", 1))/text.replace(",", "")/; s/"0.01")/&, "ROUND_HALF_UP"/' invoice/money.py
sed -i 's/lines.setdefault/line = &/' invoice/order.py
sed -i -e 's/in DISCOUNTS if line.quantity >/in reversed(DISCOUNTS) if line.quantity >=/' \
  -e 's/tax = .*/tax = to_cents(TAX * sum(amount(line) for line in lines if line.kind.lower() != "food"))/' invoice/pricing.py
