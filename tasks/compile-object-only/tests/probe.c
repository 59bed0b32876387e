#include <stdio.h>

int clamp(int value, int limit);

int main(void) {
    printf("%d %d\n", clamp(80, 55), clamp(12, 55));
    return 0;
}
