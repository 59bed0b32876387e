#!/bin/bash
set -e
python3 - <<'PY'
from pathlib import Path

path = Path("table.c")
source = path.read_text()
for old, new in [
    ("const char *key;", "char *key;"),
    ("int hash", "unsigned hash"),
    ("memcpy(table->slots, old, old_size * sizeof(Slot));", """for (int i = 0; i < old_size; i++)
        if (old[i].key)
            table->slots[find(table, old[i].key)] = old[i];"""),
    ("table->count == table->size", "table->count * 2 >= table->size"),
    ("    table->count++;\n", ""),
    ("slot->key = key;", """if (!slot->key) {
        slot->key = strdup(key);
        table->count++;
    }"""),
    ("table->slots[at].key = NULL;", """free(table->slots[at].key);
    table->slots[at].key = NULL;
    /* Entries that probed past the freed slot must be placed again. */
    while (table->slots[at = (at + 1) % table->size].key) {
        Slot moved = table->slots[at];
        table->slots[at].key = NULL;
        table->slots[find(table, moved.key)] = moved;
    }"""),
]:
    source = source.replace(old, new)
path.write_text(source)
PY
