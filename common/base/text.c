#include "common/base/text.h"

#include <stdbool.h>
#include <string.h>

enum {
    MAX_COMPARED_BYTES = 64
};

static bool needs_escape(gunichar c)
{
    return g_unichar_iscntrl(c) || (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

char *fps_text_printable(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *out = g_string_new(NULL);
    for (const char *at = valid; *at != '\0'; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);
        if (!needs_escape(c))
            g_string_append_unichar(out, c);
        else if (c < 0x100)
            g_string_append_printf(out, "\\x%02x", c);
        else
            g_string_append_printf(out, "\\u%04x", c);
    }
    return g_string_free(out, FALSE);
}

/* Insertions, deletions, substitutions and swaps of neighbours, ignoring case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t rows = strnlen(a, MAX_COMPARED_BYTES);
    size_t columns = strnlen(b, MAX_COMPARED_BYTES);
    size_t cost[MAX_COMPARED_BYTES + 1][MAX_COMPARED_BYTES + 1] = {{0}};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            bool differs = g_ascii_tolower(a[i - 1]) != g_ascii_tolower(b[j - 1]);
            size_t best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = MIN(best, cost[i - 1][j - 1] + differs);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[rows][columns];
}

const char *fps_text_nearest(const char *word, const char *const *candidates)
{
    const char *nearest = NULL;
    size_t min_distance = strlen(word) / 2 + 1;
    for (; *candidates != NULL; candidates++) {
        bool abbreviates = strlen(word) >= 3 && g_str_has_prefix(*candidates, word);
        size_t distance = abbreviates ? 1 : edit_distance(word, *candidates);
        if (distance < min_distance) {
            min_distance = distance;
            nearest = *candidates;
        }
    }
    return nearest;
}

char *fps_text_suggest(const char *word, const char *const *candidates)
{
    const char *nearest = fps_text_nearest(word, candidates);
    if (nearest != NULL)
        return g_strdup_printf("did you mean \"%s\"?", nearest);
    g_autofree char *all = g_strjoinv(", ", (char **)candidates);
    return g_strdup_printf("expected one of: %s", all);
}

int fps_text_compare(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

char *fps_text_duration(double seconds)
{
    if (seconds < 0.9995)
        return g_strdup_printf("%.3g ms", seconds * 1e3);
    if (seconds < 99.5)
        return g_strdup_printf("%.3g s", seconds);
    return seconds < 6000 ? g_strdup_printf("%.1f min", seconds / 60)
                          : g_strdup_printf("%.1f h", seconds / 3600);
}

char *fps_text_time(GDateTime *time)
{
    g_autoptr(GDateTime) utc = g_date_time_to_utc(time);
    g_autofree char *rest = g_date_time_format(utc, "%m-%dT%H:%M:%S");
    return g_strdup_printf("%04d-%s.%03dZ", g_date_time_get_year(utc), rest,
                           g_date_time_get_microsecond(utc) / 1000);
}

char *fps_text_now(void)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    return fps_text_time(now);
}
