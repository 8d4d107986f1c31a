/* Sums of sparse counts: the shard's rows and the slices are merged into new rows. */
#include "common/model/counts.h"
#include "server/table/shard/combine.h"

static void add_row(struct fps_row_adder *adder, struct fps_count_iter *stream)
{
    struct fps_count_head head = fps_count_peek(stream);
    for (size_t i = 1; i <= head.length; i++) {
        struct fps_count term;
        memcpy(&term, stream->at + i * sizeof term, sizeof term);
        fps_row_adder_add(adder, term);
    }
    stream->at += fps_count_row_bytes(head);
}

/* Copies the old rows before `row`, which nothing changes. */
static char *copy_rows_before(struct fps_count_iter *old, uint32_t row, char *out)
{
    const char *start = old->at;
    for (struct fps_count_head head; (head = fps_count_peek(old)).row < row;)
        old->at += fps_count_row_bytes(head);
    return old->at != start ? mempcpy(out, start, (size_t)(old->at - start)) : out;
}

static char *merge(struct fps_count_iter old, struct fps_count_iter *changes, size_t count,
                   struct fps_row_adder *adder, char *out)
{
    for (;;) {
        uint32_t row = UINT32_MAX;
        for (size_t i = 0; i < count; i++)
            row = MIN(row, fps_count_peek(&changes[i]).row);
        out = copy_rows_before(&old, row, out);
        if (row == UINT32_MAX)
            return out;
        if (fps_count_peek(&old).row == row)
            add_row(adder, &old);
        for (size_t i = 0; i < count; i++)
            if (fps_count_peek(&changes[i]).row == row)
                add_row(adder, &changes[i]);
        out = fps_row_adder_emit(adder, row, out);
    }
}

static bool add_counts(struct fps_combining *work, GError **error)
{
    struct fps_shard *shard = work->shard;
    const struct fps_table_use *use = work->use;
    if (use->combine != FPS_REPLACE && shard->slices.count == 0)
        return true;
    size_t old_bytes = use->combine == FPS_REPLACE ? 0 : g_bytes_get_size(shard->cells);
    g_autofree struct fps_count_iter *changes = g_new(struct fps_count_iter, shard->slices.count);
    size_t max_bytes = old_bytes;
    for (size_t i = 0; i < shard->slices.count; i++) {
        changes[i] = fps_count_iter(shard->slices.at[i].data, shard->slices.at[i].size_bytes);
        max_bytes += shard->slices.at[i].size_bytes;
    }
    struct fps_row_adder adder = fps_row_adder_new(shard->table->width);
    char *merged = g_malloc(max_bytes + 1);
    char *end = merge(fps_count_iter(g_bytes_get_data(shard->cells, NULL), old_bytes), changes,
                      shard->slices.count, &adder, merged);
    fps_row_adder_clear(&adder);
    size_t size_bytes = (size_t)(end - merged);
    g_bytes_unref(shard->cells);
    shard->cells = g_bytes_new_take(g_realloc(merged, size_bytes), size_bytes);
    return !adder.overflowed ||
           fps_fail(error, FPS_FAILED, "a count in table \"%s\" overflowed", shard->table->name);
}

const struct fps_combine_policy fps_combine_counts = {1 << FPS_SPARSE, add_counts};
