/* A chart of grouped horizontal bars, as SVG. */
#pragma once

#include <glib.h>

enum {
    CHART_SERIES = 4
};

struct chart_group {
    const char *heading; /* printed above the group if it differs from the last one's */
    const char *label;
    double values[CHART_SERIES];
};

/* Bars reach the right edge at `max`, and longer ones are cut there. */
char *chart_svg(const char *title, const char *const series[CHART_SERIES],
                const struct chart_group *groups, size_t count, double max);
