#include "shared.h"

int total(int n) {
    int sum = 2;
    calls++;
    for (int i = 1; i <= n; i++)
        sum += weight(i);
    return sum;
}
