/* Counts a server's events by type, for its metrics. Any thread. */
#pragma once

#include "common/base/json.h"

typedef struct fps_event_counts fps_event_counts;

fps_event_counts *fps_event_counts_new(void);
void fps_event_counts_free(fps_event_counts *counts);

void fps_event_counts_add(fps_event_counts *counts, const char *type);

/* An array of objects with "type" and "count". */
json_t *fps_event_counts_json(fps_event_counts *counts);
