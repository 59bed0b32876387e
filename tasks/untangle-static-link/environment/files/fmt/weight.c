#include "shared.h"

int weight(int n) {
    calls++;
    return square(n) + root(n);
}
