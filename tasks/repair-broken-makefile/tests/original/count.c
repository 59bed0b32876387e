#include <string.h>

int count_vowels(const char *text) {
    int count = 0;
    for (; *text; text++)
        count += strchr("aeiou", *text) != NULL;
    return count;
}
