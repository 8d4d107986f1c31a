/* The fast path of the format `edges`. The largest graphs are two small numbers a line, and are
 * read twice as fast without the tokenizer. */
#pragma once

#include "common/input/formats/graph/arc_buffer.h"

/* Whether the fast path may take the lines of a file that has its ends in these columns. */
bool fps_plain_edges_apply(const fps_head *head, size_t source, size_t target);

/* For struct fps_batch_handler. The state is a struct fps_arc_buffer. */
void fps_plain_edges_parse(void *state, const struct fps_layout *layout,
                           struct fps_text_block *text);
