#include <math.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    if (argc < 3) {
        puts("usage: hypot A B");
        return 0;
    }
    printf("%.1f\n", hypot(atof(argv[1]), atof(argv[2])));
    return 0;
}
