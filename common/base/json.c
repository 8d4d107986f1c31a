#include "common/base/json.h"

#include <math.h>
#include <string.h>

/* Any decimal of this many digits comes back as written; 17 would print 0.85 as
 * 0.84999999999999998. */
#define FLAGS (JSON_ENCODE_ANY | JSON_REAL_PRECISION(15))

json_t *fps_json_text(const char *text)
{
    g_autofree char *valid = text != NULL ? g_utf8_make_valid(text, -1) : NULL;
    return valid != NULL ? json_string(valid) : json_null();
}

json_t *fps_json_real(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *fps_json_seconds(double seconds)
{
    return fps_json_real(round(seconds * 1e6) / 1e6);
}

char *fps_json_line(json_t *value)
{
    char *text = json_dumps(value, FLAGS | JSON_COMPACT);
    json_decref(value);
    return text;
}

char *fps_json_pretty(const json_t *value)
{
    return json_dumps(value, FLAGS | JSON_INDENT(2));
}

json_t *fps_json_at(const json_t *object, const char *path)
{
    for (const char *dot; (dot = strchr(path, '.')) != NULL; path = dot + 1)
        object = json_object_getn(object, path, (size_t)(dot - path));
    return json_object_get(object, path);
}

const char *fps_json_text_at(const json_t *object, const char *path)
{
    const char *text = json_string_value(fps_json_at(object, path));
    return text != NULL ? text : "";
}

double fps_json_number_at(const json_t *object, const char *path)
{
    return json_number_value(fps_json_at(object, path));
}

json_t *fps_json_from_lines(const char *lines)
{
    json_t *values = json_array();
    for (const char *end; (end = strchr(lines, '\n')) != NULL; lines = end + 1)
        json_array_append_new(values, json_loadb(lines, (size_t)(end - lines), 0, NULL));
    return values;
}
