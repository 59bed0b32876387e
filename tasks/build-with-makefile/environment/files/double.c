#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    printf("%d\n", FACTOR * (argc > 1 ? atoi(argv[1]) : 1));
    return 0;
}
