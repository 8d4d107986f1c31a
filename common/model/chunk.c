#include "common/model/chunk.h"

#include "common/model/counts.h"

enum {
    MAX_CHUNK_BYTES = 2 * FPS_MAX_PAYLOAD_BYTES, /* so that the rows of any chunk fit a reply */
};

static GBytes *share(GBytes *bytes)
{
    return fps_size_of(bytes) > 0 ? g_bytes_ref(bytes) : NULL;
}

struct fps_chunk fps_chunk_ref(const struct fps_chunk *chunk)
{
    struct fps_chunk copy = *chunk;
    copy.keys = share(chunk->keys);
    copy.data = share(chunk->data);
    copy.mask = share(chunk->mask);
    return copy;
}

void fps_chunk_clear(struct fps_chunk *chunk)
{
    g_clear_pointer(&chunk->keys, g_bytes_unref);
    g_clear_pointer(&chunk->data, g_bytes_unref);
    g_clear_pointer(&chunk->mask, g_bytes_unref);
}

void fps_chunks_clear(struct fps_chunks *chunks)
{
    FPS_EACH (chunk, *chunks)
        fps_chunk_clear(chunk);
    fps_list_clear(*chunks);
}

uint64_t fps_chunks_bytes(const struct fps_chunks *chunks)
{
    uint64_t size_bytes = 0;
    FPS_EACH (chunk, *chunks)
        size_bytes += fps_chunk_bytes(chunk);
    return size_bytes;
}

static bool keys_fit(const struct fps_chunk *chunk, const struct fps_sharding *sharding)
{
    const void *keys = fps_data_of(chunk->keys);
    uint64_t rows = fps_shard_rows(sharding, chunk->shard), strays = 0;
    if (keys == NULL)
        return chunk->first <= rows && chunk->count <= rows - chunk->first;
    if (fps_size_of(chunk->keys) != chunk->count * (sharding->sparse ? 8 : 4))
        return false;
    for (size_t i = 0; sharding->sparse && i < chunk->count; i++)
        strays |= fps_sparse_shard(((const fps_loose_u64 *)keys)[i]) ^ chunk->shard;
    for (size_t i = 0; !sharding->sparse && i < chunk->count; i++)
        strays |= ((const fps_loose_u32 *)keys)[i] >= rows;
    return strays == 0;
}

bool fps_chunk_check_rows(const struct fps_chunk *chunk, const struct fps_shardings *shardings,
                          GError **error)
{
    if (chunk->table >= shardings->count || chunk->encoding > FPS_RECEIPTS)
        return fps_fail(error, FPS_INVALID, "a chunk names an unknown table or encoding");
    const struct fps_sharding *sharding = &shardings->at[chunk->table];
    size_t columns = fps_sharding_columns(sharding);
    bool fits = chunk->shard < sharding->shards && chunk->column < columns &&
                chunk->more_columns < columns - chunk->column &&
                (sharding->block_shift >= 0 || fps_size_of(chunk->mask) == 0);
    if (fits && !fps_sharding_has_blobs(sharding))
        fits = chunk->count <= MAX_CHUNK_BYTES / fps_chunk_row_bytes(chunk, sharding) &&
               keys_fit(chunk, sharding);
    return fits || fps_fail(error, FPS_INVALID,
                            "a chunk lies outside its shard of table \"%s\", or is too large",
                            sharding->name);
}

static bool data_fits(const struct fps_chunk *chunk, const struct fps_sharding *sharding)
{
    size_t size_bytes = fps_size_of(chunk->data);
    uint64_t first_row = chunk->shard * sharding->shard_rows;
    if (chunk->encoding >= FPS_RESET)
        return size_bytes % (2 * sizeof(uint64_t)) == 0;
    if (sharding->type == FPS_STATES)
        return chunk->encoding == FPS_RAW && chunk->first <= chunk->count &&
               size_bytes <= chunk->count - chunk->first;
    if (sharding->type == FPS_COUNTS)
        return chunk->encoding == FPS_SPARSE &&
               fps_counts_are_valid(fps_data_of(chunk->data), size_bytes, first_row,
                                    first_row + fps_shard_rows(sharding, chunk->shard),
                                    sharding->width);
    if (chunk->encoding == FPS_RAW)
        return size_bytes == chunk->count * fps_chunk_row_bytes(chunk, sharding);
    return chunk->encoding != FPS_SPARSE && chunk->column + chunk->more_columns == 0;
}

bool fps_chunk_check(const struct fps_chunk *chunk, const struct fps_shardings *shardings,
                     GError **error)
{
    if (!fps_chunk_check_rows(chunk, shardings, error))
        return false;
    const struct fps_sharding *sharding = &shardings->at[chunk->table];
    if (sharding->type == FPS_STATES && chunk->count > FPS_MAX_STATE_BYTES)
        return fps_fail(error, FPS_INVALID, "a unit's state is over 2 GiB; raise \"units\"");
    return data_fits(chunk, sharding) ||
           fps_fail(error, FPS_INVALID, "a chunk of table \"%s\" has malformed rows",
                    sharding->name);
}

void fps_chunks_add_range(struct fps_chunks *chunks, const struct fps_sharding *sharding,
                          const struct fps_chunk *whole)
{
    size_t row_bytes = fps_chunk_row_bytes(whole, sharding);
    for (uint64_t done = 0; done < whole->count;) {
        struct fps_chunk *chunk = fps_list_add(*chunks);
        *chunk = *whole;
        chunk->shard = (whole->first + done) / sharding->shard_rows;
        chunk->first = (whole->first + done) % sharding->shard_rows;
        chunk->count = MIN(whole->count - done, sharding->shard_rows - chunk->first);
        if (whole->data != NULL)
            chunk->data =
                g_bytes_new_from_bytes(whole->data, done * row_bytes, chunk->count * row_bytes);
        done += chunk->count;
    }
}

/* A counting sort of keys by shard. */
struct grouping {
    const struct fps_sharding *sharding;
    const fps_loose_u64 *keys;
    const char *rows;
    size_t count, row_bytes;
    uint32_t *order; /* or NULL */
    uint32_t *ends;  /* by shard */
};

/* A dense table's keys often come in order, and then need no division. */
static inline uint64_t shard_of(uint64_t key, uint64_t last, uint64_t shard_rows)
{
    return key - last * shard_rows < shard_rows ? last : key / shard_rows;
}

/* Inlined for each kind of key and row, so that the loops have no branches. */
static inline __attribute__((always_inline)) void place_keys(struct grouping g, char *sorted,
                                                             bool sparse, size_t row_bytes)
{
    uint64_t shard_rows = g.sharding->shard_rows;
    char *rows = sorted + g.count * (sparse ? 8 : 4);
    for (size_t i = 0, shard = 0; i < g.count; i++) {
        shard = sparse ? fps_sparse_shard(g.keys[i]) : shard_of(g.keys[i], shard, shard_rows);
        g.ends[1 + shard]++;
    }
    for (size_t shard = 1; shard < g.sharding->shards; shard++)
        g.ends[shard] += g.ends[shard - 1];
    for (size_t i = 0, shard = 0; i < g.count; i++) {
        uint64_t key = g.keys[i];
        shard = sparse ? fps_sparse_shard(key) : shard_of(key, shard, shard_rows);
        size_t place = g.ends[shard]++;
        __builtin_prefetch(sorted + place * (sparse ? 8 : 4) + 64, 1);
        if (sparse)
            ((uint64_t *)sorted)[place] = key;
        else
            ((uint32_t *)sorted)[place] = (uint32_t)(key - shard * shard_rows);
        if (row_bytes > 0)
            fps_copy_row(rows + place * row_bytes, g.rows + i * row_bytes, row_bytes);
        if (g.order != NULL)
            g.order[place] = (uint32_t)i;
    }
}

static void add_groups(struct fps_chunks *chunks, const struct fps_chunk *model, struct grouping g,
                       GBytes *sorted)
{
    size_t key_bytes = g.sharding->sparse ? 8 : 4, rows_offset = g.count * key_bytes;
    size_t max =
        MAX(FPS_MAX_PAYLOAD_BYTES / (key_bytes + fps_chunk_row_bytes(model, g.sharding)), 1);
    for (size_t shard = 0, first = 0; first < g.count;
         first += chunks->at[chunks->count - 1].count) {
        while (g.ends[shard] == first)
            shard++;
        struct fps_chunk *chunk = fps_list_add(*chunks);
        *chunk = *model;
        chunk->shard = shard;
        chunk->count = MIN(g.ends[shard] - first, max);
        chunk->keys = g_bytes_new_from_bytes(sorted, first * key_bytes, chunk->count * key_bytes);
        if (g.rows != NULL)
            chunk->data = g_bytes_new_from_bytes(sorted, rows_offset + first * g.row_bytes,
                                                 chunk->count * g.row_bytes);
    }
}

bool fps_chunks_add_keys(struct fps_chunks *chunks, const struct fps_sharding *sharding,
                         const struct fps_chunk *model, const fps_loose_u64 *keys, const void *rows,
                         uint32_t *order)
{
    size_t count = model->count, key_bytes = sharding->sparse ? 8 : 4;
    size_t row_bytes = rows != NULL ? fps_chunk_row_bytes(model, sharding) : 0;
    g_autofree uint32_t *ends = g_try_new0(uint32_t, sharding->shards + 1);
    char *sorted = ends != NULL ? g_try_malloc(count * (key_bytes + row_bytes) + 1) : NULL;
    if (sorted == NULL)
        return false;
    struct grouping g = {sharding, keys, rows, count, row_bytes, order, ends};
    if (!sharding->sparse)
        place_keys(g, sorted, false, row_bytes);
    else if (row_bytes == sizeof(float))
        place_keys(g, sorted, true, sizeof(float));
    else
        place_keys(g, sorted, true, row_bytes);
    g_autoptr(GBytes) bytes = g_bytes_new_take(sorted, count * (key_bytes + row_bytes));
    add_groups(chunks, model, g, bytes);
    return true;
}

void fps_chunks_add_counts(struct fps_chunks *chunks, const struct fps_sharding *sharding,
                           uint64_t table, GBytes *counts)
{
    const char *data = fps_data_of(counts);
    for (struct fps_count_iter rows = fps_count_iter(data, fps_size_of(counts));
         rows.at != rows.end;) {
        const char *start = rows.at;
        uint64_t shard = fps_count_peek(&rows).row / sharding->shard_rows;
        while (rows.at != rows.end &&
               fps_count_peek(&rows).row < (shard + 1) * sharding->shard_rows)
            rows.at += fps_count_row_bytes(fps_count_peek(&rows));
        *fps_list_add(*chunks) =
            (struct fps_chunk){table, shard, .encoding = FPS_SPARSE,
                               .data = g_bytes_new_from_bytes(counts, (size_t)(start - data),
                                                              (size_t)(rows.at - start))};
    }
}

void fps_chunks_add_state(struct fps_chunks *chunks, uint64_t table, uint64_t unit, GBytes *state)
{
    size_t size_bytes = fps_size_of(state), offset = 0;
    do {
        size_t taken = MIN(size_bytes - offset, FPS_MAX_PAYLOAD_BYTES);
        *fps_list_add(*chunks) = (struct fps_chunk){
            table, unit, offset, size_bytes,
            .data = taken > 0 ? g_bytes_new_from_bytes(state, offset, taken) : NULL};
        offset += taken;
    } while (offset < size_bytes);
}

bool fps_state_append(GByteArray **state, const struct fps_chunk *chunk, GError **error)
{
    if (chunk->first == 0) {
        g_clear_pointer(state, g_byte_array_unref);
        *state = g_byte_array_new();
    }
    if (*state == NULL || (*state)->len != chunk->first)
        return fps_fail(error, FPS_INVALID, "the chunks of a unit's state are out of order");
    g_byte_array_append(*state, fps_data_of(chunk->data), (guint)fps_size_of(chunk->data));
    return true;
}
