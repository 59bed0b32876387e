#include <stdio.h>
#include <stdlib.h>
#include "tally.h"

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++)
        tally_add(atoi(argv[i]));
    printf("%d\n", tally_total());
    return 0;
}
