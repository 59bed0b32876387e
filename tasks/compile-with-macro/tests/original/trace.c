#include <stdio.h>

int main(int argc, char **argv) {
#ifdef DEBUG
    printf("debug: %d arguments\n", argc - 1);
#endif
    puts("done");
    return 0;
}
