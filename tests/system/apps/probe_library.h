/* A library that probe.so needs, and finds by its run path. */
#pragma once

#include <stdbool.h>

/* Prints "<NAME: yes>" or "<NAME: no>". */
void probe_report(const char *name, bool succeeded);
