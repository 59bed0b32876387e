#include "tally.h"

int digit_sum(int number);
int tally_state;

void tally_add(int number) {
    tally_state += digit_sum(number);
}

int tally_total(void) {
    return tally_state;
}
