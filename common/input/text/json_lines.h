/* JSON Lines: turns the object on a line into the fields of a record, one for each key. */
#pragma once

#include "common/input/text/json_keys.h"

/* Whether the first line of `head` that is neither blank nor {} is a JSON object. */
bool fps_json_lines_detect(const struct fps_text_block *head);

struct fps_tokenizer;

/* Sets the fields of the tokenizer's record, or its error, from a line that is not blank. */
void fps_json_lines_split(struct fps_tokenizer *tokenizer, struct fps_field line);

/* The same for a flat object with all the keys in order. Returns false for any other line, and may
 * then have changed the fields. */
bool fps_json_lines_split_flat(struct fps_tokenizer *tokenizer, struct fps_field line);

/* Returns what follows the number at `at`, or NULL if there is none. It may be an id, so the field
 * has its digits as written, but for zeros that end a fraction: 2.50 gives 2.5, and 3.0 gives 3. */
const char *fps_json_take_number(const char *at, struct fps_field *field);
