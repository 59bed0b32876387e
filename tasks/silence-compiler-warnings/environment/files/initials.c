#include <stdio.h>
#include <string.h>

/* Prints the initials of the arguments, then their total length. */
int main(int argc, char **argv) {
    int spare;
    size_t total = 0;
    for (size_t i = 1; i < argc; i++) {
        putchar(toupper(argv[i][0]));
        total += strlen(argv[i]);
    }
    printf(" %d\n", total);
    return 0;
}
