/* The server's metrics, in Prometheus's text format. */
#pragma once

#include "common/base/json.h"

/* Formats the metrics whose values are in `status`. The table in metrics.c gives their paths. */
char *fps_metrics_text(const json_t *status);

/* The types of event that one would alert on. Ends with NULL. */
extern const char *const fps_alert_events[];
