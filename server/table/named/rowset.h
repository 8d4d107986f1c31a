/* Row storage: the rows of one server's partition (portion) of a named table, in memory, numbered
 * from 0. It does no I/O.
 *
 * They lie in one reservation of address space, so they never move and only those in use take
 * memory. A dense portion keeps values and the optimizer's slots apart, so that a range is one run
 * of bytes. A sparse one keeps a row's key and all else together, in the order of arrival, so that
 * a row is one visit to memory and shards of old, cold rows stay unchanged. */
#pragma once

#include "proto/wire/named_table.h"

#define FPS_NO_ROW UINT32_MAX
#define FPS_MAX_PORTION_ROWS (UINT64_C(1) << 31)

enum {
    FPS_ROW_SLOTS = 2,
    FPS_MAX_PLANES = 2 + FPS_ROW_SLOTS,
};

/* One thing that each row has. */
struct fps_strided_column {
    char *at; /* NULL if they do not */
    size_t stride;
};

static inline void *fps_strided_column_at(struct fps_strided_column strip, uint64_t row)
{
    return strip.at + row * strip.stride;
}

/* What a checkpoint has yet to read of a shard. */
struct fps_frozen_shard {
    bool awaited;
    GBytes *copy; /* made when the shard was about to change */
};

struct fps_rowset {
    struct flexps_spec spec;
    struct fps_partitioner spread;
    uint64_t server;
    uint64_t count, capacity;
    unsigned shift; /* from a row to its shard */

    struct fps_strided_column keys, cells, slots[FPS_ROW_SLOTS];
    struct fps_strided_column steps; /* uint32_t: how many the optimizer has taken */
    struct fps_strided_column
        planes[FPS_MAX_PLANES]; /* the same bytes, as a checkpoint holds them */
    size_t mapped_bytes;

    /* index.c: a row's number plus 1 in the low bits of each place, and bits of its hash above */
    uint32_t *places;
    unsigned place_bits;
    uint64_t salt;

    /* view.c */
    uint64_t epoch, *stamps; /* for each shard, the epoch in which it last changed */
    FPS_LIST(struct fps_frozen_shard) frozen;
    uint64_t frozen_count;
};

/* rowset.c */

/* What a row counts towards its table's limit. */
size_t fps_row_cost_bytes(const struct flexps_spec *spec);

/* How many rows of a dense table the opening's server holds. */
uint64_t fps_dense_portion_rows(const struct fps_portion_opening *opening);

/* Fills the zeroed `set`, with the first values of a dense table. Clear it even on failure. */
bool fps_rowset_open(struct fps_rowset *set, const struct fps_portion_opening *opening,
                     uint64_t capacity, GError **error);
void fps_rowset_clear(struct fps_rowset *set);

void fps_first_values(const struct flexps_spec *spec, uint64_t key, void *values);

/* The number here of a dense table's row. */
static inline uint32_t fps_rowset_dense_row(const struct fps_rowset *set, uint64_t key)
{
    uint64_t shard = key >> set->shift;
    return (uint32_t)(key - ((shard - shard / set->spread.servers) << set->shift));
}

/* Copies the values of these rows, which `keys` name. */
void fps_rowset_gather(const struct fps_rowset *set, const uint32_t *rows, const void *keys,
                       size_t count, char *values);

/* Copies a row's optimizer state to `state`, or with `store` from there. */
void fps_rowset_copy_state(const struct fps_rowset *set, uint64_t row, char *state, bool store);

/* index.c */

/* FPS_NO_ROW for a key that is not stored. Returns how many of those there are. */
size_t fps_rowset_find(const struct fps_rowset *set, const void *keys, size_t count,
                       uint32_t *rows);

/* Makes room in the index for this many rows in all, which are within the capacity. */
bool fps_rowset_expect(struct fps_rowset *set, uint64_t count, GError **error);
void fps_rowset_forget_index(struct fps_rowset *set);

/* Replaces each FPS_NO_ROW, storing the key with its first values if need be. There is room. */
void fps_rowset_admit(struct fps_rowset *set, const void *keys, size_t count, uint32_t *rows);

/* view.c */

void fps_rowset_stamp(struct fps_rowset *set, uint64_t shard);

/* Call before a row changes. */
static inline void fps_rowset_touch(struct fps_rowset *set, uint64_t row)
{
    if (set->stamps[row >> set->shift] != set->epoch)
        fps_rowset_stamp(set, row >> set->shift);
}

/* Keeps a view of the shards that have changed after the epoch `since`, in place of any other. It
 * copies nothing until one of them is about to change. */
void fps_rowset_freeze(struct fps_rowset *set, uint64_t since, struct fps_portion_snapshot *view);

/* Shards are read in order: those before this one are let go. */
GBytes *fps_rowset_read(struct fps_rowset *set, uint64_t shard, GError **error);
void fps_rowset_thaw(struct fps_rowset *set);

/* Takes those rows of a saved shard that belong here. */
bool fps_rowset_load(struct fps_rowset *set, const struct fps_shard_image *image, GError **error);
