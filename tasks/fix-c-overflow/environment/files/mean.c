#include <stdio.h>

int main(void) {
    int value, count = 0;
    int sum = 0;
    while (scanf("%d", &value) == 1) {
        sum += value;
        count++;
    }
    double mean = sum / count;
    printf("%.2f\n", mean);
    return 0;
}
