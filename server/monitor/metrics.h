/* Prometheus's text format. */
#pragma once

#include "common/base/json.h"

/* The metrics whose subjects `facts` has. metrics.c says where each one is. */
char *fps_metrics_text(const json_t *facts);

/* The types of event that one would alert on. Ends with NULL. */
extern const char *const fps_alert_events[];
