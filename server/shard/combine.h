/* The "combine" decision of a round: how accepted contributions enter one shard. */
#pragma once

#include "common/piece.h"

/* The part of a piece that falls in a shard. */
struct fps_slice {
    const char *data; /* not aligned */
    uint64_t first;   /* counted from the shard's first cell */
    uint64_t count;
    size_t size_bytes; /* of sparse rows, which say themselves where they belong */
};

struct fps_shard {
    const struct fps_table *table;
    uint64_t count;                    /* of cells */
    GBytes *cells;                     /* or sparse rows; NULL if another server holds the shard */
    GBytes *frozen;                    /* the same as of the last freeze, until it has been read */
    FPS_LIST(struct fps_slice) slices; /* of the commit under way, in no set order */
};

/* The cells of a dense shard, for changing. They are copied first if a checkpoint or a reply still
 * holds them, unless the caller is to `overwrite` them all. */
void *fps_shard_edit(struct fps_shard *shard, bool overwrite);

struct fps_combine_policy {
    enum fps_encoding takes;
    /* The result must not depend on the order of the slices, or on how they are cut. */
    bool (*apply)(struct fps_shard *shard, const struct fps_table_use *use, GError **error);
};

extern const struct fps_combine_policy fps_combine_assign, fps_combine_sum, fps_combine_counts;
