/* Combine policies: how a round's accepted pushes enter one shard (assign, sum or gradient
 * step). */
#pragma once

#include "common/model/chunk.h"
#include "proto/wire/messages.h"

/* The part of a chunk that falls in a shard. */
struct fps_slice {
    const char *data; /* not aligned */
    uint64_t first;   /* counted from the shard's first cell */
    uint64_t count;
    size_t size_bytes; /* sparse rows say themselves where they belong */
    uint64_t encoding;
    double weight; /* of a gradient */
};

struct fps_shard {
    const struct fps_table *table;
    uint64_t count;                    /* of cells */
    GBytes *cells;                     /* or sparse rows; NULL if another server holds the shard */
    GBytes *frozen;                    /* the same as of the last freeze, until it has been read */
    FPS_LIST(struct fps_slice) slices; /* of the commit under way, in the order of their attempts */
};

/* The cells of a dense shard, for changing. They are copied first if a checkpoint or a reply still
 * holds them, unless the caller is to `overwrite` them all. */
void *fps_shard_edit(struct fps_shard *shard, bool overwrite);

/* One shard's part in a commit. */
struct fps_combining {
    struct fps_shard *shard;
    uint64_t first;     /* its first cell in the table */
    size_t slot_stride; /* its slot k is the shard this many times k further on */
    const struct fps_table_use *use;
    const struct fps_commit *commit;
    const struct fps_plan *plan;
    const double *aggregate; /* the table's whole gradient, if a rule has made it */
    struct fps_optimizer_stats optimizer_stats; /* for a policy that has any to fill in */
};

struct fps_combine_policy {
    unsigned takes; /* a bit for each encoding */
    /* Unless slices have weights, the result must not depend on their order or on how they are cut.
     */
    bool (*apply)(struct fps_combining *work, GError **error);
};

extern const struct fps_combine_policy fps_combine_assign, fps_combine_sum, fps_combine_counts,
    fps_combine_descend;
