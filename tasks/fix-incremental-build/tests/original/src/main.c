#include "lookup.h"
#include "pad.h"

int main(int argc, char **argv) {
    print_padded(argc > 1 ? lookup(argv[1]) : 0);
    return 0;
}
