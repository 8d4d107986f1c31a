/* Writing a page. Only a format is markup; whatever fills it is text. */
#pragma once

#include <glib.h>

/* Appends, with every argument escaped. */
void fps_html(GString *page, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* A figure that lasts to the end of the statement, as in fps_say_seconds(0.5).text. */
struct fps_figure {
    char text[32];
};

/* Each gives a dash for NaN. */
struct fps_figure fps_say_seconds(double seconds);
struct fps_figure fps_say_bytes(double bytes);
struct fps_figure fps_say_count(double count);
struct fps_figure fps_say_percent(double share);
struct fps_figure fps_say_number(double value);

typedef struct fps_figure fps_say_fn(double value);

/* An entry of a legend. `look` is a class that sets a colour. */
void fps_html_key(GString *page, const char *look, const char *label);

/* Appends the style sheet. */
void fps_html_style(GString *page);
