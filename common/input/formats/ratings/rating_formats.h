/* What the formats of ratings share: the reader's context, and a buffer for each thread. */
#pragma once

#include "common/input/formats/mtx/matrix_market.h"
#include "common/input/formats/ratings/ratings.h"
#include "common/input/ids/dictionary.h"

/* What a format reads from and into. */
struct fps_rating_reader {
    const fps_source *source;
    const struct fps_input *input;
    const struct fps_rating_options *options;
    fps_reader *reader;
    fps_spool *spool;
    void *const *buffers;       /* a struct fps_rating_buffer for each thread */
    struct fps_mtx_file matrix; /* the current file, if the format is mtx */
};

/* One thread's records from one block of text. It is the state of a format's record handler. */
struct fps_rating_buffer {
    const struct fps_rating_reader *parent;
    struct fps_rating *records;
    size_t count, capacity;
    uint64_t line; /* of the first record */
    FPS_LIST(struct fps_rating_block) spooled;
    GError *error; /* from the spool */
    struct fps_lookups lookups[FPS_SIDES];
};

/* Adds a record of this line. The padded ids must stay valid until the block ends. */
void fps_rating_buffer_add(struct fps_rating_buffer *buffer, uint64_t line, struct fps_field user,
                           struct fps_field item, float value);

/* The end_block of a format's record handler. */
void fps_rating_buffer_end_block(void *buffer);

/* Reads every file in the input's format. */
bool fps_rating_formats_read(struct fps_rating_reader *ctx, GError **error);
