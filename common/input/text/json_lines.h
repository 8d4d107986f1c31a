/* JSON Lines: turns the object on a line into the fields of a record, one for each key. A nested
 * key is named "outer.inner". An array of strings is one field, and other arrays have the keys
 * "name.0", "name.1" and so on. */
#pragma once

#include "common/input/text/lines.h"

/* The keys of a file, each with its column. */
typedef struct fps_json_keys {
    GPtrArray *names; /* ends with NULL */
    GHashTable *columns;
} fps_json_keys;

/* Whether the first line of `head` that is not blank is a JSON object. */
bool fps_json_lines_detect(const struct fps_text_block *head);

/* The keys of the first `records` lines, in the order of the line that has the most. */
fps_json_keys *fps_json_keys_find(const struct fps_text_block *head, size_t records);
void fps_json_keys_free(fps_json_keys *keys);

struct fps_tokenizer;

/* Sets the fields of the tokenizer's record, or its error, from a line that is not blank. */
void fps_json_lines_split(struct fps_tokenizer *tokenizer, struct fps_field line);

/* The same for a flat object with all the keys in order. Returns false for any other line, and may
 * then have changed the fields. */
bool fps_json_lines_split_flat(struct fps_tokenizer *tokenizer, struct fps_field line);
