#include <stdio.h>
#include <stdlib.h>
#include "sizes.h"

int main(int argc, char **argv) {
    printf("%d\n", PER_BOX * (argc > 1 ? atoi(argv[1]) : 1));
    return 0;
}
