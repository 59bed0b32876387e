#include <stdio.h>

int count_vowels(const char *text);

int main(int argc, char **argv) {
    printf("%d\n", argc > 1 ? count_vowels(argv[1]) : 0);
    return 0;
}
