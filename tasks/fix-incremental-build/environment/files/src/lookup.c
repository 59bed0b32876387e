#include <string.h>
#include "colors.h"
#include "lookup.h"

static const struct {
    const char *name;
    int code;
} colors[] = {COLORS};

int lookup(const char *name) {
    for (size_t i = 0; i < sizeof colors / sizeof *colors; i++)
        if (!strcmp(colors[i].name, name))
            return colors[i].code;
    return 0;
}
