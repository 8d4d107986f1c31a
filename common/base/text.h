/* Text for people: escaping, spelling suggestions, and formatting of times and durations. */
#pragma once

#include <glib.h>

/* A copy that is valid UTF-8 and that a terminal cannot take for a command:
 * control characters, line ends and direction overrides become escapes. */
char *fps_text_printable(const char *text);

/* The candidate that `word` most likely misspells, or NULL if none is close.
 * `candidates` ends with NULL. */
const char *fps_text_nearest(const char *word, const char *const *candidates);

/* `did you mean "x"?` if a candidate is close, or else `expected one of: a, b`. */
char *fps_text_suggest(const char *word, const char *const *candidates);

/* For qsort and g_ptr_array_sort: strings in the order of their bytes. */
int fps_text_compare(const void *a, const void *b);

/* A duration in a unit that suits it, such as "12.5 ms". */
char *fps_text_duration(double seconds);

/* As in 2026-01-31T12:00:00.123Z. Such texts sort in the order of their times. */
char *fps_text_time(GDateTime *time);
char *fps_text_now(void);

/* "" for one and "s" for any other count. */
static inline const char *fps_plural(guint64 count)
{
    return count == 1 ? "" : "s";
}
