#include <stdio.h>

int feet_to_inches(int feet);
int hours_to_minutes(int hours);

int main(void) {
    printf("%d %d\n", feet_to_inches(7), hours_to_minutes(9));
    return 0;
}
