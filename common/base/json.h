/* JSON helpers: wrappers of jansson that accept NULL, invalid UTF-8 and non-finite numbers. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdint.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* null for NULL. Bytes that are not UTF-8, as a path may have, are replaced. */
json_t *fps_json_text(const char *text);

/* null for NaN and the infinities. */
json_t *fps_json_real(double value);

/* Rounded to a microsecond, the resolution of our clocks. */
json_t *fps_json_seconds(double seconds);

static inline json_t *fps_json_count(uint64_t count)
{
    return json_integer((json_int_t)count);
}

/* Compact text without a line end. Takes `value`. */
char *fps_json_line(json_t *value);

/* Indented text without a last line end. */
char *fps_json_pretty(const json_t *value);

/* Members by dotted path, as in "seconds.train": NULL, "" or 0 if absent or of another type. */
json_t *fps_json_at(const json_t *object, const char *path);
const char *fps_json_text_at(const json_t *object, const char *path);
double fps_json_number_at(const json_t *object, const char *path);

/* Parses JSON Lines into an array. */
json_t *fps_json_from_lines(const char *lines);
