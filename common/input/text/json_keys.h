/* The keys of JSON Lines, which name its columns. */
#pragma once

#include "common/input/text/lines.h"

struct fps_json_key {
    char *name;
    size_t column;
    char *array; /* the name of the array that holds its value, or that its value is; or NULL */
};

typedef struct fps_json_keys {
    GPtrArray *names; /* by column; ends with NULL */
    GHashTable *by_name;
    GHashTable *by_lower_case;
} fps_json_keys;

/* The keys of the first `records` lines, in the order of the line that has the most. Each other key
 * follows the one before it on its line. Keys that differ only in letter case are one, unless the
 * line that first has one has both. */
fps_json_keys *fps_json_keys_find(const struct fps_text_block *head, size_t records);
void fps_json_keys_free(fps_json_keys *keys);

/* The key of that name, or else of that name in another letter case; or NULL. */
const struct fps_json_key *fps_json_keys_get(const fps_json_keys *keys, const char *name);

/* The `array` of a column's key. NULL also if `keys` is NULL, or has no such column. */
const char *fps_json_keys_array(const fps_json_keys *keys, size_t column);
