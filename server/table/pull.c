/* Pulls: the rows as they are, or those of them that have changed since a version. */
#include "common/base/atomic.h"
#include "common/base/parallel.h"
#include "common/model/counts.h"
#include "server/table/shard_set.h"

static GBytes *take_bytes(char *start, const char *end)
{
    size_t size_bytes = (size_t)(end - start);
    return g_bytes_new_take(g_realloc(start, size_bytes), size_bytes);
}

static GBytes *pick_counts(const fps_shard *shard, GBytes *mask)
{
    const uint8_t *bits = fps_data_of(mask);
    uint64_t first_row = shard->number * shard->sharding->shard_rows;
    char *picked = g_malloc(fps_size_of(shard->blob) + 1), *out = picked;
    for (struct fps_count_iter rows =
             fps_count_iter(fps_data_of(shard->blob), fps_size_of(shard->blob));
         rows.at != rows.end; rows.at += fps_count_row_bytes(fps_count_peek(&rows))) {
        struct fps_count_head head = fps_count_peek(&rows);
        if (fps_mask_test(bits, fps_size_of(mask),
                          (head.row - first_row) >> shard->sharding->block_shift))
            out = mempcpy(out, rows.at, fps_count_row_bytes(head));
    }
    return take_bytes(picked, out);
}

static bool pull_blob(const fps_shard *shard, const struct fps_chunk *asked,
                      struct fps_chunk *chunk, GError **error)
{
    size_t size_bytes = fps_size_of(shard->blob);
    if (shard->sharding->type == FPS_COUNTS) {
        chunk->encoding = FPS_SPARSE;
        if (size_bytes > 0)
            chunk->data = fps_size_of(asked->mask) > 0 ? pick_counts(shard, asked->mask)
                                                       : g_bytes_ref(shard->blob);
        return true;
    }
    if (asked->first > size_bytes)
        return fps_fail(error, FPS_INVALID,
                        "the server has no such state of unit %" G_GUINT64_FORMAT, shard->number);
    chunk->count = size_bytes;
    if (size_bytes > 0)
        chunk->data = g_bytes_new_from_bytes(shard->blob, asked->first,
                                             MIN(size_bytes - asked->first, FPS_MAX_PAYLOAD_BYTES));
    return true;
}

static GBytes *pick_blocks(const fps_shard *shard, GBytes *mask, uint64_t *count)
{
    const uint8_t *bits = fps_data_of(mask);
    struct fps_column values = fps_rows_view(&shard->rows, 0);
    size_t row_bytes = fps_sharding_row_bytes(shard->sharding), rows = shard->rows.count;
    size_t block_rows = (size_t)1 << shard->sharding->block_shift, mask_bytes = fps_size_of(mask);
    char *picked = g_malloc(rows * row_bytes), *out = picked;
    for (size_t block = 0, first = 0; first < rows; block++, first += block_rows) {
        size_t end = fps_mask_test(bits, mask_bytes, block) ? MIN(first + block_rows, rows) : first;
        if (end > first && values.stride == row_bytes)
            out = mempcpy(out, fps_column_at(values, first), (end - first) * row_bytes);
        for (size_t row = first; values.stride != row_bytes && row < end; row++, out += row_bytes)
            fps_copy_row(out, fps_column_at(values, row), row_bytes);
    }
    *count = (size_t)(out - picked) / row_bytes;
    return take_bytes(picked, out);
}

/* A row that is not stored has its initial values, and no optimizer state. */
static GBytes *pull_keys(const fps_shard_set *set, const fps_shard *shard,
                         const struct fps_chunk *asked)
{
    const fps_loose_u64 *keys = fps_data_of(asked->keys);
    g_autofree uint32_t *found = g_new(uint32_t, asked->count + 1);
    size_t missing = fps_rows_find(&shard->rows, keys, asked->count, found);
    GBytes *data =
        fps_rows_get(&shard->rows, (struct fps_selection){found, .count = asked->count}, asked);
    if (data == NULL || missing == 0 || asked->column > 0 || set->spec.init == FLEXPS_ZEROS)
        return data;
    char *rows = (char *)fps_data_of(data);
    for (size_t i = 0; i < asked->count; i++)
        if (found[i] == FPS_NO_ROW)
            fps_initial_values(&set->spec, keys[i],
                               rows + i * fps_chunk_row_bytes(asked, shard->sharding));
    return data;
}

static struct fps_selection select_changes(fps_shard *shard, const struct fps_chunk *asked,
                                           struct fps_chunk *chunk)
{
    size_t count = 0, mask_bytes = fps_size_of(asked->mask);
    const uint8_t *mask = fps_data_of(asked->mask);
    uint32_t *changed = fps_changes_rows(&shard->changes, asked->since, shard->rows.count, &count);
    chunk->count = 0;
    for (size_t i = 0; i < count; i++)
        if (mask == NULL ||
            fps_mask_test(mask, mask_bytes, changed[i] >> shard->sharding->block_shift))
            changed[chunk->count++] = changed[i];
    chunk->keys = g_bytes_new_take(changed, chunk->count * sizeof *changed);
    chunk->since = asked->since;
    return (struct fps_selection){changed, .count = chunk->count};
}

static bool pull_rows(const fps_shard_set *set, fps_shard *shard, const struct fps_chunk *asked,
                      struct fps_chunk *chunk, GError **error)
{
    struct fps_selection selection = {fps_data_of(asked->keys), asked->first, asked->count};
    if (shard->sharding->sparse)
        chunk->data = pull_keys(set, shard, asked);
    else if (asked->since > shard->changes.horizon)
        chunk->data = fps_rows_get(&shard->rows, select_changes(shard, asked, chunk), asked);
    else if (fps_size_of(asked->mask) > 0)
        chunk->data = pick_blocks(shard, asked->mask, &chunk->count);
    else
        chunk->data = fps_rows_get(&shard->rows, selection, asked);
    return chunk->data != NULL || fps_fail_no_memory(shard->sharding, error);
}

struct pulling {
    fps_shard_set *set;
    const struct fps_chunk *asked;
    struct fps_chunks *answers;
    _Atomic uint64_t version;
};

static bool pull_chunk(void *context, size_t index, G_GNUC_UNUSED unsigned thread, GError **error)
{
    struct pulling *pulling = context;
    fps_shard_set *set = pulling->set;
    const struct fps_chunk *asked = &pulling->asked[index];
    struct fps_chunk *chunk = &pulling->answers->at[index];
    fps_shard *shard = *fps_shard_of(set, asked);
    *chunk = (struct fps_chunk){asked->table, asked->shard, asked->first, asked->count,
                                .part = asked->part};
    g_mutex_lock(&shard->lock);
    fps_atomic_max(&pulling->version, shard->changes.latest);
    bool unchanged = asked->since > shard->changes.latest;
    bool ok = unchanged || (fps_sharding_has_blobs(shard->sharding)
                                ? pull_blob(shard, asked, chunk, error)
                                : pull_rows(set, shard, asked, chunk, error));
    g_mutex_unlock(&shard->lock);
    if (unchanged)
        *chunk = (struct fps_chunk){asked->table, asked->shard, .part = asked->part,
                                    .since = asked->since};
    return ok;
}

bool fps_shard_set_pull(fps_shard_set *set, const struct fps_pull *pull,
                        struct fps_rows_reply *reply, GError **error)
{
    FPS_EACH (asked, pull->chunks)
        if (!fps_chunk_check_rows(asked, &set->shardings, error))
            return false;
    if (!fps_shard_set_admit(set, pull, error))
        return false;
    reply->round = set->round;
    /* The size of keyed rows is known beforehand, so threads can share those that come first. */
    size_t count = 0, size_bytes = 0, keys = 0;
    for (const struct fps_chunk *asked = pull->chunks.at;
         count < pull->chunks.count && size_bytes <= FPS_MAX_PAYLOAD_BYTES &&
         fps_size_of(asked->keys) > 0 && asked->since == 0 && fps_size_of(asked->mask) == 0 &&
         !fps_sharding_has_blobs(&set->shardings.at[asked->table]);
         asked++, count++) {
        size_bytes += asked->count * fps_chunk_row_bytes(asked, &set->shardings.at[asked->table]);
        keys += asked->count;
    }
    struct pulling pulling = {set, pull->chunks.at, .answers = &reply->chunks};
    if (count > 0)
        fps_list_reset(reply->chunks, count);
    bool ok = fps_parallel_for(count, fps_threads_for(keys * sizeof(uint32_t), set->host->threads),
                               pull_chunk, &pulling, error);
    for (; ok && count < pull->chunks.count && size_bytes <= FPS_MAX_PAYLOAD_BYTES; count++) {
        (void)fps_list_add(reply->chunks);
        ok = pull_chunk(&pulling, count, 0, error);
        size_bytes += fps_chunk_bytes(&reply->chunks.at[count]);
    }
    reply->version = pulling.version;
    return ok;
}
