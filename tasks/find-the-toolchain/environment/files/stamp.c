#include <stdio.h>

int main(void) {
    printf("board %d\n", BOARD_REVISION);
    return 0;
}
