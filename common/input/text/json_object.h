/* Parses the object on one line of JSON Lines, and goes through its values. */
#pragma once

#include "common/base/json.h"
#include "common/input/text/lines.h"

/* Moves `at` past the next line that is not blank. At the end of `head` the line is empty. */
struct fps_field fps_json_take_line(const struct fps_text_block *head, const char **at);

/* NULL unless the line is one object with distinct keys. jansson would round or refuse long
 * numbers, so each is replaced by an integer: its offset in the line. Python's NaN becomes null. */
json_t *fps_json_object_parse(struct fps_field line);

/* A nested key is named "outer.inner". An array of strings is one value, and other arrays have the
 * keys "name.0", "name.1" and so on. */
struct fps_json_walk {
    GString *key;
    /* If an array holds the value, the key's first `array_bytes` name it. Otherwise that is 0. */
    void (*on_value)(const struct fps_json_walk *walk, json_t *value, size_t array_bytes);
    void *context;
};

void fps_json_object_walk(json_t *object,
                          void (*on_value)(const struct fps_json_walk *, json_t *, size_t),
                          void *context);
