#include <stdlib.h>
#include "shared.h"

int main(int argc, char **argv) {
    show(argc > 1 ? atoi(argv[1]) : 0);
    return 0;
}
