#include <stdio.h>
#include <stdlib.h>

int cube(int n);

int main(int argc, char **argv) {
    printf("%d\n", cube(argc > 1 ? atoi(argv[1]) : 2));
    return 0;
}
