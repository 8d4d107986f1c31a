/* HTML output with escaping, and number formatting. Only a format string is markup; its arguments
 * are text. */
#pragma once

#include <glib.h>

/* Appends, with every argument escaped. */
void fps_html(GString *page, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* A formatted number. It lasts to the end of the statement, as in fps_figure_seconds(0.5).text. */
struct fps_figure {
    char text[32];
};

/* Each gives a dash for NaN. */
struct fps_figure fps_figure_seconds(double seconds);
struct fps_figure fps_figure_bytes(double bytes);
struct fps_figure fps_figure_count(double count);
struct fps_figure fps_figure_percent(double share);
struct fps_figure fps_figure_number(double value);

typedef struct fps_figure fps_figure_fn(double value);

/* An entry of a legend. `css_class` sets its colour. */
void fps_html_legend_entry(GString *page, const char *css_class, const char *label);

/* Appends the style sheet. */
void fps_html_style(GString *page);
