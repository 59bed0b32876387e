#include <stdio.h>
#include "table.h"

static const char *key(int n) {
    static char text[64];
    sprintf(text, "\xc3\xa9tag\xc3\xa8re-%d-row", n * 7919);
    return text;
}

int main(void) {
    Table *table = table_new();
    int value, removed = 0, found = 0, sum = 0;
    for (int n = 0; n < 600; n++) {
        table_put(table, key(n), -1);
        found += table_get(table, "absent", &value);
    }
    for (int n = 0; n < 600; n += 3)
        removed += table_remove(table, key(n));
    for (int n = 0; n < 600; n++)
        if (n % 3)
            table_put(table, key(n), n);
    for (int n = 1000; n < 9000; n++) {
        table_put(table, key(n), n);
        removed += table_remove(table, key(n));
        removed += table_remove(table, key(n));
    }
    for (int n = 0; n < 600; n++)
        if (table_get(table, key(n), &value)) {
            found++;
            sum += value;
        }
    printf("%d %d %d %d\n", removed, found, table_count(table), sum);
    return 0;
}
