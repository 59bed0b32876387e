#include "width.h"

void print_padded(int code);
