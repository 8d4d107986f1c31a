/* Parallel line reading: one file as UTF-8 text, handed to threads in blocks of whole lines. */
#pragma once

#include "common/input/source/source_file.h"
#include "common/input/text/field.h"

#define FPS_MAX_LINE_BYTES ((size_t)64 << 20)

/* A block of whole lines, in valid UTF-8 without NULs. Unless it is empty it ends with '\n', and
 * padding follows it. */
struct fps_text_block {
    const char *start, *end;
    uint64_t line; /* the number of the first line, from 1 */
};

typedef struct fps_lines fps_lines;

/* `file` must outlive the result. */
fps_lines *fps_lines_open(const struct fps_source_file *file, GError **error);
void fps_lines_free(fps_lines *lines);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_lines, fps_lines_free)

/* As fps_decompressor_compression. */
const char *fps_lines_compression(const fps_lines *lines);

/* Peeks at the first lines without consuming them, and at more on each further call. `head` is
 * valid until the next call on `lines`. `whole` says that it is the entire file. */
bool fps_lines_peek(fps_lines *lines, struct fps_text_block *head, bool *whole, GError **error);

/* Drops what comes before `start`, which is the start of a line in the latest head. */
void fps_lines_skip(fps_lines *lines, const char *start);

struct fps_text_block_handler {
    /* Where the last whole record among these lines ends. They are not yet known to be UTF-8. */
    const char *(*find_end)(void *context, const struct fps_text_block *block);
    /* `thread` is below the thread count, for indexing per-thread state. */
    bool (*parse)(void *context, const struct fps_text_block *block, unsigned thread,
                  GError **error);
    void *context;
};

/* Parses all that is left. Blocks do not depend on `threads`, and the error
 * reported is the first in the file. */
bool fps_lines_parse(fps_lines *lines, unsigned threads,
                     const struct fps_text_block_handler *handler, GError **error);
