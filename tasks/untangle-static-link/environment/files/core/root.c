#include <math.h>
#include "shared.h"

int root(int n) {
    return (int)sqrt(n);
}
