#include "tests/system/apps/probe_library.h"

#include <stdio.h>

void probe_report(const char *name, bool succeeded)
{
    printf("<%s: %s>\n", name, succeeded ? "yes" : "no");
}
