#include "server/shard/shards.h"

#include "common/counts.h"
#include "server/shard/combine.h"

#include <string.h>

enum {
    WANTED_SHARDS = 64,
    SMALLEST_SHARD_BYTES = 16 << 10,
    PIECE_BYTES = 256, /* counted for each piece of counts, which bounds how many a reply has */
};

/* NULL if the round leaves the table alone. */
static const struct fps_combine_policy *policy_for(const struct fps_table *table,
                                                   const struct fps_table_use *use)
{
    if (use->combine == FPS_UNTOUCHED)
        return NULL;
    if (table->type == FPS_COUNTS)
        return &fps_combine_counts;
    return use->combine == FPS_ASSIGN ? &fps_combine_assign : &fps_combine_sum;
}

struct table {
    uint64_t shard_cells; /* whole rows; the last shard may have fewer */
    FPS_LIST(struct fps_shard) shards;
};

struct push_name {
    uint64_t attempt, sequence;
};

struct staged {
    struct push_name name; /* first, since it is the key */
    struct fps_parcel parcel;
};

struct fps_shards {
    const struct fps_plan *plan;
    uint64_t round; /* the open one */
    struct table tables[FPS_MOST_TABLES];
    GHashTable *staged;
    GByteArray **states; /* by unit: the last one that was exported, or NULL */
};

static guint hash_name(const void *key)
{
    const struct push_name *name = key;
    return (guint)(name->attempt * 8191 + name->sequence);
}

static gboolean same_name(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct push_name)) == 0;
}

static void free_staged(void *data)
{
    struct staged *staged = data;
    fps_parcel_clear(&staged->parcel);
    g_free(staged);
}

static bool cut_table(struct table *table, const struct fps_table *shape, GError **error)
{
    /* A shard of counts is pulled whole, so it must fit in a chunk even with every cell in use. */
    bool sparse = shape->type == FPS_COUNTS;
    uint64_t row_bytes = sparse ? (shape->width + 1) * sizeof(struct fps_count)
                                : shape->width * fps_cell_bytes(shape);
    uint64_t shard_bytes =
        CLAMP(shape->rows * row_bytes / WANTED_SHARDS, SMALLEST_SHARD_BYTES, FPS_CHUNK_BYTES);
    table->shard_cells = MAX(shard_bytes / row_bytes, 1) * shape->width;
    for (uint64_t first = 0; first < fps_table_cells(shape); first += table->shard_cells) {
        struct fps_shard *shard = fps_list_add(table->shards);
        *shard = (struct fps_shard){
            .table = shape, .count = MIN(table->shard_cells, fps_table_cells(shape) - first)};
        shard->size_bytes = sparse ? 0 : shard->count * fps_cell_bytes(shape);
        if (!sparse && (shard->cells = g_try_malloc0(shard->size_bytes)) == NULL)
            return fps_fail(error, FPS_FAILED, "the server has no memory for table \"%s\"",
                            shape->name);
    }
    return true;
}

fps_shards *fps_shards_new(const struct fps_plan *plan, GError **error)
{
    g_autoptr(fps_shards) shards = g_new0(fps_shards, 1);
    shards->plan = plan;
    shards->staged = g_hash_table_new_full(hash_name, same_name, free_staged, NULL);
    shards->states = g_new0(GByteArray *, plan->units.count);
    for (size_t t = 0; t < plan->tables.count; t++)
        if (!cut_table(&shards->tables[t], &plan->tables.at[t], error))
            return NULL;
    return g_steal_pointer(&shards);
}

void fps_shards_free(fps_shards *shards)
{
    for (struct table *table = shards->tables; table < shards->tables + FPS_MOST_TABLES; table++) {
        FPS_EACH (shard, table->shards) {
            g_free(shard->cells);
            fps_list_clear(shard->slices);
        }
        fps_list_clear(table->shards);
    }
    for (size_t u = 0; u < shards->plan->units.count; u++)
        g_clear_pointer(&shards->states[u], g_byte_array_unref);
    g_free(shards->states);
    g_hash_table_unref(shards->staged);
    g_free(shards);
}

bool fps_shards_load(fps_shards *shards, size_t table, GBytes *cells, GError **error)
{
    const struct fps_table *shape = &shards->plan->tables.at[table];
    if (g_bytes_get_size(cells) != fps_table_bytes(shape))
        return fps_fail(error, FPS_INVALID, "the first rows of table \"%s\" have the wrong size",
                        shape->name);
    const char *from = g_bytes_get_data(cells, NULL);
    FPS_EACH (shard, shards->tables[table].shards) {
        memcpy(shard->cells, from, shard->size_bytes);
        from += shard->size_bytes;
    }
    return true;
}

size_t fps_shards_count(const fps_shards *shards, size_t table)
{
    return shards->tables[table].shards.count;
}

const void *fps_shards_cells(const fps_shards *shards, size_t table, size_t shard,
                             size_t *size_bytes)
{
    const struct fps_shard *found = &shards->tables[table].shards.at[shard];
    *size_bytes = found->size_bytes;
    return found->cells;
}

/* The shard that holds cell `first`, and in `slice` as much of the cells up to `end` as it has. */
static struct fps_shard *locate(const struct table *table, uint64_t first, uint64_t end,
                                struct fps_slice *slice)
{
    struct fps_shard *shard = &table->shards.at[first / table->shard_cells];
    slice->first = first % table->shard_cells;
    slice->count = MIN(end - first, shard->count - slice->first);
    return shard;
}

static bool check_round(const fps_shards *shards, uint64_t round, GError **error)
{
    return round == shards->round ||
           fps_fail(error, FPS_STALE, "round %" G_GUINT64_FORMAT " is not open", round);
}

/* Whole shards, starting with the one that holds the range's first cell. */
static void pull_counts(const struct table *table, const struct fps_range *range,
                        size_t *room_bytes, struct fps_parcel *parcel)
{
    for (uint64_t s = range->first / table->shard_cells;
         s * table->shard_cells < range->first + range->count; s++) {
        const struct fps_shard *shard = &table->shards.at[s];
        size_t cost_bytes = shard->size_bytes + PIECE_BYTES;
        if (cost_bytes > *room_bytes && parcel->pieces.count > 0) {
            *room_bytes = 0;
            return;
        }
        *room_bytes -= MIN(cost_bytes, *room_bytes);
        *fps_list_add(parcel->pieces) =
            (struct fps_piece){range->table, s * table->shard_cells, FPS_SPARSE,
                               g_bytes_new_static(shard->cells, shard->size_bytes), shard->count};
    }
}

static bool pull_range(const fps_shards *shards, const struct fps_range *range, size_t *room_bytes,
                       struct fps_parcel *parcel, GError **error)
{
    const struct fps_table *shape =
        range->table < shards->plan->tables.count ? &shards->plan->tables.at[range->table] : NULL;
    if (shape == NULL || range->first > fps_table_cells(shape) ||
        range->count > fps_table_cells(shape) - range->first)
        return fps_fail(error, FPS_INVALID, "a pull lies outside the job's tables");
    if (shape->type == FPS_COUNTS) {
        pull_counts(&shards->tables[range->table], range, room_bytes, parcel);
        return true;
    }
    size_t cell_bytes = fps_cell_bytes(shape);
    uint64_t end = range->first + MIN(range->count, *room_bytes / cell_bytes);
    *room_bytes -= (end - range->first) * cell_bytes;
    struct fps_slice slice;
    for (uint64_t first = range->first; first < end; first += slice.count) {
        const struct fps_shard *shard = locate(&shards->tables[range->table], first, end, &slice);
        GBytes *view =
            g_bytes_new_static(shard->cells + slice.first * cell_bytes, slice.count * cell_bytes);
        *fps_list_add(parcel->pieces) =
            (struct fps_piece){range->table, first, FPS_RAW, .data = view};
    }
    return true;
}

static bool pull_state(const fps_shards *shards, const struct fps_state_range *range,
                       size_t *room_bytes, struct fps_parcel *parcel, GError **error)
{
    const GByteArray *state =
        range->unit < shards->plan->units.count ? shards->states[range->unit] : NULL;
    if (state == NULL || range->offset > state->len)
        return fps_fail(error, FPS_INVALID,
                        "the server has no such state of unit %" G_GUINT64_FORMAT, range->unit);
    size_t size_bytes = MIN(state->len - range->offset, *room_bytes);
    *room_bytes -= size_bytes;
    GBytes *view =
        g_bytes_new_static(size_bytes > 0 ? state->data + range->offset : NULL, size_bytes);
    *fps_list_add(parcel->states) =
        (struct fps_state_piece){range->unit, range->offset, state->len, view};
    return true;
}

bool fps_shards_pull(const fps_shards *shards, const struct fps_pull *pull,
                     struct fps_parcel *parcel, GError **error)
{
    if (!pull->any_round && !check_round(shards, pull->round, error))
        return false;
    size_t room_bytes = FPS_CHUNK_BYTES;
    FPS_EACH (range, pull->ranges)
        if (!pull_range(shards, range, &room_bytes, parcel, error))
            return false;
    FPS_EACH (range, pull->states)
        if (room_bytes > 0 && !pull_state(shards, range, &room_bytes, parcel, error))
            return false;
    return true;
}

bool fps_shards_stage(fps_shards *shards, struct fps_push *push, GError **error)
{
    if (!check_round(shards, push->round, error))
        return false;
    FPS_EACH (piece, push->parcel.pieces)
        if (!fps_piece_check(piece, shards->plan, error))
            return false;
    FPS_EACH (state, push->parcel.states)
        if (!fps_state_piece_check(state, shards->plan, error))
            return false;
    struct staged *staged = g_new(struct staged, 1);
    *staged = (struct staged){{push->attempt, push->sequence}, push->parcel};
    push->parcel = (struct fps_parcel){0};
    g_hash_table_add(shards->staged, staged); /* a repeat replaces its twin */
    return true;
}

static void slice_counts(const struct table *table, const struct fps_piece *piece, uint64_t width)
{
    uint64_t shard_rows = table->shard_cells / width;
    for (struct fps_count_stream stream =
             fps_count_stream(g_bytes_get_data(piece->data, NULL), g_bytes_get_size(piece->data));
         stream.at != stream.end;) {
        const char *start = stream.at;
        uint64_t s = fps_count_peek(&stream).row / shard_rows;
        while (stream.at != stream.end && fps_count_peek(&stream).row < (s + 1) * shard_rows)
            stream.at += fps_count_row_bytes(fps_count_peek(&stream));
        *fps_list_add(table->shards.at[s].slices) =
            (struct fps_slice){.data = start, .size_bytes = (size_t)(stream.at - start)};
    }
}

static bool slice_piece(fps_shards *shards, const struct fps_piece *piece,
                        const struct fps_step *step, GError **error)
{
    const struct fps_table *shape = &shards->plan->tables.at[piece->table];
    const struct fps_combine_policy *policy = policy_for(shape, &step->tables[piece->table]);
    if (policy == NULL || policy->takes != piece->encoding)
        return fps_fail(error, FPS_FAILED, "a push to table \"%s\" does not suit the round",
                        shape->name);
    if (piece->encoding == FPS_SPARSE) {
        slice_counts(&shards->tables[piece->table], piece, shape->width);
        return true;
    }
    uint64_t cells = fps_piece_cells(piece, shape);
    struct fps_slice slice = {.data = g_bytes_get_data(piece->data, NULL)};
    for (uint64_t first = piece->first; first < piece->first + cells; first += slice.count) {
        struct fps_shard *shard =
            locate(&shards->tables[piece->table], first, piece->first + cells, &slice);
        *fps_list_add(shard->slices) = slice;
        slice.data += slice.count * fps_piece_item_bytes(piece, shape);
    }
    return true;
}

static bool gather(fps_shards *shards, const struct fps_commit *commit, struct push_name name,
                   GError **error)
{
    const struct staged *staged = g_hash_table_lookup(shards->staged, &name);
    if (staged == NULL)
        return fps_fail(error, FPS_FAILED, "a worker reported a push that never arrived");
    FPS_EACH (piece, staged->parcel.pieces)
        if (!slice_piece(shards, piece, &commit->step, error))
            return false;
    /* An attempt's pushes are visited in sequence, so the pieces of a state come in order. */
    FPS_EACH (state, staged->parcel.states)
        if (!fps_state_append(&shards->states[state->unit], state, error))
            return false;
    return true;
}

bool fps_shards_commit(fps_shards *shards, const struct fps_commit *commit, GError **error)
{
    if (commit->round < shards->round)
        return true;
    if (!check_round(shards, commit->round, error))
        return false;
    FPS_EACH (accepted, commit->accepted)
        for (uint64_t sequence = 0; sequence < accepted->pushes; sequence++)
            if (!gather(shards, commit, (struct push_name){accepted->attempt, sequence}, error))
                return false;
    for (size_t t = 0; t < shards->plan->tables.count; t++) {
        const struct fps_table_use *use = &commit->step.tables[t];
        const struct fps_combine_policy *policy = policy_for(&shards->plan->tables.at[t], use);
        FPS_EACH (shard, shards->tables[t].shards) {
            if (policy != NULL && !policy->apply(shard, use, error))
                return false;
            shard->slices.count = 0;
        }
    }
    g_hash_table_remove_all(shards->staged);
    shards->round++;
    return true;
}
