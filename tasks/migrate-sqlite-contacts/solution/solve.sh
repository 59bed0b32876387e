#!/bin/bash
set -e
python3 - <<'PY'
import sqlite3

db = sqlite3.connect("shop.db")
db.execute("UPDATE customers SET email = nullif(lower(trim(email)), '')")
groups = {}
for id, email, phone in db.execute("SELECT id, email, phone FROM customers WHERE email NOT NULL ORDER BY joined, id"):
    groups.setdefault(email, []).append((id, phone))
for (kept, _), *duplicates in groups.values():
    for id, phone in reversed(duplicates):
        db.execute("UPDATE customers SET phone = coalesce(phone, ?) WHERE id = ?", (phone, kept))
        for table, column in (("orders", "customer_id"), ("tickets", "opened_by"), ("customers", "referred_by")):
            db.execute(f"UPDATE {table} SET {column} = ? WHERE {column} = ?", (kept, id))
        db.execute("DELETE FROM customers WHERE id = ?", (id,))
db.execute("CREATE UNIQUE INDEX customers_email ON customers (email)")
db.commit()
PY
