/* Searching the cluster's event log. */
#pragma once

#include "tests/support/system/cluster.h"

/* Counts the events of this type whose message holds `part`. */
unsigned events_count(const struct cluster *cluster, const char *type, const char *part);

/* Waits for the first such event, and returns its message. */
const char *events_await(const struct cluster *cluster, const char *type, const char *part);
