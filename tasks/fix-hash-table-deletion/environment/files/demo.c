#include <stdio.h>
#include "table.h"

int main(void) {
    Table *table = table_new();
    int value;
    table_put(table, "a", 1);
    table_put(table, "i", 2);
    table_remove(table, "a");
    puts(table_get(table, "i", &value) ? "ok" : "lost the key i");
    return 0;
}
