#ifndef TABLE_H
#define TABLE_H

/* Holds any number of entries. A key is any string, in any encoding. */
typedef struct Table Table;

Table *table_new(void);
/* Adds or replaces an entry. The caller may reuse the key's memory afterwards. */
void table_put(Table *table, const char *key, int value);
/* Returns 1 and sets *value if the key is present, otherwise 0. */
int table_get(const Table *table, const char *key, int *value);
/* Returns 1 if the key was present, otherwise 0. Other entries stay. */
int table_remove(Table *table, const char *key);
/* The number of distinct keys present. */
int table_count(const Table *table);

#endif
