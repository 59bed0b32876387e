void tally_add(int number);
int tally_total(void);
