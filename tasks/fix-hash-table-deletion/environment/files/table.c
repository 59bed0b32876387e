#include "table.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *key;
    int value;
} Slot;

struct Table {
    Slot *slots;
    int size, count;
};

static int find(const Table *table, const char *key) {
    int hash = 0;
    for (const char *c = key; *c; c++)
        hash = hash * 31 + *c;
    int at = hash % table->size;
    while (table->slots[at].key && strcmp(table->slots[at].key, key))
        at = (at + 1) % table->size;
    return at;
}

static void grow(Table *table) {
    Slot *old = table->slots;
    int old_size = table->size;
    table->size *= 2;
    table->slots = calloc(table->size, sizeof(Slot));
    memcpy(table->slots, old, old_size * sizeof(Slot));
    free(old);
}

Table *table_new(void) {
    Table *table = malloc(sizeof *table);
    *table = (Table){calloc(8, sizeof(Slot)), 8, 0};
    return table;
}

void table_put(Table *table, const char *key, int value) {
    if (table->count == table->size)
        grow(table);
    Slot *slot = &table->slots[find(table, key)];
    slot->key = key;
    slot->value = value;
    table->count++;
}

int table_get(const Table *table, const char *key, int *value) {
    const Slot *slot = &table->slots[find(table, key)];
    if (slot->key)
        *value = slot->value;
    return slot->key != NULL;
}

int table_remove(Table *table, const char *key) {
    int at = find(table, key);
    if (!table->slots[at].key)
        return 0;
    table->slots[at].key = NULL;
    table->count--;
    return 1;
}

int table_count(const Table *table) {
    return table->count;
}
