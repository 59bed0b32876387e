#include <stdio.h>
#include "shared.h"

void show(int n) {
    int sum = total(n);
    printf("total=%d calls=%d\n", sum, calls);
}
