import sqlite3
import sys

db = sqlite3.connect("file:shop.db?mode=rw", uri=True)


def rows(columns, table):
    return db.execute(f"SELECT {columns} FROM {table} ORDER BY id").fetchall()


assert rows("id, email, phone, joined, referred_by", "customers") == [
    (2, "a@example.invalid", "x103", "2021-01-10", None),
    (4, "b@example.invalid", "x104", "2022-07-07", 2),
    (6, None, None, "2020-01-01", 4),
    (7, None, None, "2020-02-02", None),
    (8, None, "x108", "2020-03-03", None),
]
assert rows("id, customer_id, cents", "orders") == [(1, 2, 500), (2, 2, 250), (3, 4, 900), (4, 8, 120), (5, 2, 75)]
assert rows("id, opened_by, subject", "tickets") == [(1, 2, "late"), (2, 7, "refund")]

INSERT = "INSERT INTO customers (email, joined) VALUES ('new@example.invalid', '2024-06-01')"
db.execute(INSERT)
try:
    db.execute(INSERT)
except sqlite3.IntegrityError:
    db.rollback()
else:
    sys.exit("a repeated email was accepted")
