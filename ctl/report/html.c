#include "ctl/report/html.h"

#include "common/base/text.h"

#include <math.h>
#include <string.h>

void fps_html(GString *page, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *markup = g_markup_vprintf_escaped(format, args);
    va_end(args);
    /* A direction override in a name would reverse the text around it. */
    g_autofree char *printable = fps_text_printable(markup);
    g_string_append(page, printable);
}

G_GNUC_PRINTF(2, 3) static struct fps_figure format_figure(double value, const char *format, ...)
{
    struct fps_figure figure = {"–"};
    va_list args;
    va_start(args, format);
    if (isfinite(value))
        g_vsnprintf(figure.text, sizeof figure.text, format, args);
    va_end(args);
    return figure;
}

/* In the first of `units`, each a thousand times the last, that needs three digits at most. */
static struct fps_figure format_scaled(double value, const char *const *units)
{
    for (; fabs(value) >= 999.5 && units[1] != NULL; units++)
        value /= 1000;
    return format_figure(value, "%.3g %s", value, *units);
}

struct fps_figure fps_figure_seconds(double seconds)
{
    if (seconds == 0)
        return format_figure(0, "0");
    if (seconds >= 999.5)
        return seconds < 6000 ? format_figure(seconds, "%.3g min", seconds / 60)
                              : format_figure(seconds, "%.3g h", seconds / 3600);
    return format_scaled(seconds * 1e12, (const char *const[]){"ps", "ns", "µs", "ms", "s", NULL});
}

struct fps_figure fps_figure_bytes(double bytes)
{
    return format_scaled(bytes, (const char *const[]){"B", "kB", "MB", "GB", "TB", NULL});
}

struct fps_figure fps_figure_count(double count)
{
    if (!(count >= 0 && count < 1e15))
        return fps_figure_number(count);
    struct fps_figure digits = format_figure(count, "%.0f", count), grouped = {""};
    char *out = grouped.text;
    for (const char *digit = digits.text; *digit != '\0'; digit++) {
        if (digit > digits.text && strlen(digit) % 3 == 0)
            *out++ = ',';
        *out++ = *digit;
    }
    return grouped;
}

struct fps_figure fps_figure_percent(double share)
{
    return format_figure(share, "%.*f%%", share > 0 && share < 0.0995, 100 * share);
}

struct fps_figure fps_figure_number(double value)
{
    return format_figure(value, "%.6g", value);
}

void fps_html_legend_entry(GString *page, const char *css_class, const char *label)
{
    fps_html(page, "<span class='key'><i class='%s'></i>%s</span>", css_class, label);
}
