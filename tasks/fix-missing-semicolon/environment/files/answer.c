#include <stdio.h>

int main(void) {
    int answer = 6 * 7
    printf("%d\n", answer);
    return 0;
}
