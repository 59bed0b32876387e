#include <stdio.h>
#include "pad.h"

void print_padded(int code) {
    printf("%0*d\n", WIDTH, code);
}
