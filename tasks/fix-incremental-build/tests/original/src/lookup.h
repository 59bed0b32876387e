int lookup(const char *name);
