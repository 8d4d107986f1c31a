#include "server/table/combine.h"

#include "common/base/simd.h"
#include "common/model/counts.h"

#include <float.h>

typedef float loose_f32x8 __attribute__((vector_size(32), aligned(1), may_alias));

static bool store_keys(fps_shard_set *set, fps_shard *shard, const fps_loose_u64 *keys,
                       size_t count, uint32_t *numbers, GError **error)
{
    size_t before = shard->rows.count;
    if (!fps_rows_insert(&shard->rows, keys, count, numbers))
        return fps_fail_no_memory(shard->sharding, error);
    for (size_t row = before; set->spec.init != FLEXPS_ZEROS && row < shard->rows.count; row++)
        fps_initial_values(&set->spec, fps_rows_key(&shard->rows, row),
                           fps_column_at(fps_rows_view(&shard->rows, 0), row));
    return true;
}

static void log_change(fps_shard *shard, uint64_t version, struct fps_selection selection)
{
    if (version != 0)
        fps_changes_add(&shard->changes, version, selection, shard->rows.count);
}

/* As fps_combining_select, for the rows of a chunk. */
static bool select_chunk(fps_shard_set *set, fps_shard *shard, const struct fps_chunk *chunk,
                         uint64_t version, struct fps_selection *selection, uint32_t **numbers,
                         GError **error)
{
    *selection = (struct fps_selection){fps_data_of(chunk->keys), chunk->first, chunk->count};
    if (shard->sharding->sparse) {
        selection->rows = *numbers = g_new(uint32_t, chunk->count + 1);
        if (!store_keys(set, shard, fps_data_of(chunk->keys), chunk->count, *numbers, error))
            return false;
    }
    log_change(shard, version, *selection);
    return true;
}

bool fps_combining_select(const struct fps_combining *work, const struct fps_row_sums *sums,
                          struct fps_selection *selection, uint32_t **numbers, GError **error)
{
    *numbers = sums->whole ? NULL : g_new(uint32_t, sums->count + 1);
    *selection = (struct fps_selection){*numbers, .count = sums->count};
    for (size_t i = 0; !sums->whole && i < sums->count; i++)
        (*numbers)[i] = (uint32_t)sums->keys[i];
    if (sums->sharding->sparse &&
        !store_keys(work->set, work->shard, sums->keys, sums->count, *numbers, error))
        return false;
    log_change(work->shard, work->set->round + 1, *selection);
    return true;
}

static void remove_keys(fps_shard *shard, const struct fps_chunk *chunk, uint64_t version)
{
    const fps_loose_u64 *keys = fps_data_of(chunk->keys);
    for (size_t i = 0; i < chunk->count; i++) {
        uint32_t row = fps_rows_remove(&shard->rows, keys[i]);
        if (row < shard->rows.count)
            log_change(shard, version, (struct fps_selection){&row, .count = 1});
        if (row != FPS_NO_ROW && version != 0)
            fps_changes_add_removal(&shard->changes, version, keys[i], shard->rows.count);
    }
}

/* A dense table keeps its rows, so they go back to their initial values. */
static void reset_rows(const fps_shard_set *set, fps_shard *shard, struct fps_selection selection)
{
    for (size_t c = 0; c < fps_sharding_columns(shard->sharding); c++) {
        struct fps_column column = fps_rows_edit(&shard->rows, c);
        for (size_t i = 0; i < selection.count; i++) {
            size_t row = fps_selected(selection, i);
            memset(fps_column_at(column, row), 0, fps_columns_bytes(shard->sharding, c, 1));
            if (c == 0)
                fps_initial_values(&set->spec, shard->number * shard->sharding->shard_rows + row,
                                   fps_column_at(column, row));
        }
    }
}

static void set_blob(fps_shard *shard, GBytes *blob, uint64_t version)
{
    g_bytes_unref(shard->blob);
    shard->blob = blob;
    if (version != 0)
        fps_changes_add_all(&shard->changes, version);
}

static bool write_blob(fps_shard *shard, const struct fps_chunk *chunk, uint64_t version,
                       GError **error)
{
    if (shard->sharding->type == FPS_COUNTS)
        set_blob(shard, g_bytes_new(fps_data_of(chunk->data), fps_size_of(chunk->data)), version);
    else if (!fps_state_append(&shard->partial, chunk, error))
        return false;
    else if (shard->partial->len == chunk->count)
        set_blob(shard, g_byte_array_free_to_bytes(g_steal_pointer(&shard->partial)), version);
    return true;
}

bool fps_shard_write(fps_shard_set *set, fps_shard *shard, const struct fps_chunk *chunk,
                     uint64_t version, GError **error)
{
    if (fps_sharding_has_blobs(shard->sharding))
        return write_blob(shard, chunk, version, error);
    if (chunk->encoding == FPS_REMOVAL && shard->sharding->sparse) {
        remove_keys(shard, chunk, version);
        return true;
    }
    struct fps_selection selection;
    g_autofree uint32_t *numbers = NULL;
    if (!select_chunk(set, shard, chunk, version, &selection, &numbers, error))
        return false;
    if (chunk->encoding == FPS_REMOVAL)
        reset_rows(set, shard, selection);
    else
        fps_rows_set(&shard->rows, selection, chunk);
    return true;
}

/* A client's sum that would overflow stops at the largest value of its type. The bits of an
 * infinity, less one, are those of the largest float. */
FPS_IN_KERNEL void add_values(uint64_t type, void *cells, const char *values, size_t count)
{
    size_t i = 0;
    for (; type == FPS_F32 && i + 8 <= count; i += 8) {
        fps_i32x8 bits = (fps_i32x8)(*(fps_f32x8 *)((float *)cells + i) +
                                     *(const loose_f32x8 *)(values + i * sizeof(float)));
        *(fps_i32x8 *)((float *)cells + i) = bits + ((bits & INT32_MAX) == 0x7f800000);
    }
    for (; type == FPS_F32 && i < count; i++) {
        float sum = ((float *)cells)[i] + ((const fps_loose_f32 *)values)[i];
        ((float *)cells)[i] = CLAMP(sum, -FLT_MAX, FLT_MAX);
    }
    for (; type == FPS_F64 && i < count; i++) {
        double sum = ((double *)cells)[i] + ((const fps_loose_f64 *)values)[i];
        ((double *)cells)[i] = CLAMP(sum, -DBL_MAX, DBL_MAX);
    }
    for (; type == FPS_I64 && i < count; i++) {
        int64_t *cell = (int64_t *)cells + i, term = ((const fps_loose_i64 *)values)[i];
        if (__builtin_add_overflow(*cell, term, cell))
            *cell = term < 0 ? INT64_MIN : INT64_MAX;
    }
}

FPS_KERNEL(add_rows, (fps_shard * shard, struct fps_selection selection, const char *values),
           (shard, selection, values))
{
    struct fps_column cells = fps_rows_edit(&shard->rows, 0);
    uint64_t type = shard->sharding->type;
    size_t width = shard->sharding->width, row_bytes = fps_sharding_row_bytes(shard->sharding);
    if (selection.rows == NULL) {
        add_values(type, fps_column_at(cells, selection.first), values, selection.count * width);
    } else if (type == FPS_F32 && width == 1 && shard->sharding->sparse) {
        for (size_t i = 0; i < selection.count; i++)
            add_values(FPS_F32, fps_column_at(cells, selection.rows[i]), values + 4 * i, 1);
    } else {
        for (size_t i = 0; i < selection.count; i++) {
            fps_prefetch_row(cells, selection, i);
            add_values(type, fps_column_at(cells, selection.rows[i]), values + i * row_bytes,
                       width);
        }
    }
}

static bool add_chunk(struct fps_combining *work, const struct fps_chunk *chunk, GError **error)
{
    struct fps_selection selection;
    g_autofree uint32_t *numbers = NULL;
    if (!select_chunk(work->set, work->shard, chunk, work->set->round + 1, &selection, &numbers,
                      error))
        return false;
    add_rows(work->shard, selection, fps_data_of(chunk->data));
    return true;
}

static bool write_slices(struct fps_combining *work, bool assign, GError **error)
{
    size_t count = 0;
    FPS_EACH (accepted, work->slices)
        count += accepted->slice->chunk.count;
    if (work->shard->sharding->sparse)
        fps_rows_expect(&work->shard->rows, count);
    FPS_EACH (accepted, work->slices)
        if (!(assign ? fps_shard_write(work->set, work->shard, &accepted->slice->chunk,
                                       work->set->round + 1, error)
                     : add_chunk(work, &accepted->slice->chunk, error)))
            return false;
    return true;
}

/* A client's step touches just the rows that were pushed to, so its sums become whole only then. */
bool fps_combining_sum(const struct fps_combining *work, bool as_reals, struct fps_row_sums *sums,
                       GError **error)
{
    size_t rows = 0;
    FPS_EACH (accepted, work->slices) {
        const struct fps_chunk *chunk = &accepted->slice->chunk;
        rows += chunk->count;
        if (chunk->keys == NULL && !sums->sharding->sparse &&
            chunk->count == work->shard->rows.count)
            fps_row_sums_make_whole(sums);
    }
    sums->is_distinct = !work->set->of_client && work->slices.count == 1; /* a worker's sums */
    if (!work->set->of_client)
        fps_row_sums_expect(sums, rows);
    FPS_EACH (accepted, work->slices) {
        fps_row_sums_reserve(sums, accepted->slice->chunk.count);
        if (!fps_row_sums_add(sums, &accepted->slice->chunk,
                              as_reals && accepted->weight == 0 ? 1 : accepted->weight, error))
            return false;
    }
    return true;
}

/* cell += term × unit. A zero changes nothing, since which zeros are sent depends on placement. */
static inline bool add_terms(uint64_t type, void *cells, const int64_t *terms, size_t count,
                             double unit)
{
    bool overflow = false;
    for (size_t i = 0; type == FPS_I32 && i < count; i++)
        overflow |= __builtin_add_overflow(((int32_t *)cells)[i], terms[i], (int32_t *)cells + i);
    for (size_t i = 0; type == FPS_F32 && i < count; i++) {
        float *cell = (float *)cells + i;
        *cell = terms[i] != 0 ? (float)(*cell + (double)terms[i] * unit) : *cell;
        overflow |= !isfinite(*cell);
    }
    for (size_t i = 0; type == FPS_F64 && i < count; i++) {
        double *cell = (double *)cells + i;
        *cell = terms[i] != 0 ? *cell + (double)terms[i] * unit : *cell;
        overflow |= !isfinite(*cell);
    }
    return !overflow;
}

/* The terms are whole numbers, added exactly, and the total is rounded once. */
static bool add_sums(struct fps_combining *work, const struct fps_table_use *use, GError **error)
{
    fps_shard *shard = work->shard;
    const struct fps_sharding *sharding = shard->sharding;
    if (use->combine == FPS_REPLACE) {
        if (sharding->sparse)
            fps_rows_remove_all(&shard->rows);
        else
            memset(fps_rows_edit(&shard->rows, 0).at, 0, fps_size_of(*shard->rows.planes.at));
        fps_changes_add_all(&shard->changes, work->set->round + 1);
    }
    g_auto(fps_row_sums) sums = {sharding, shard->table, .shard = shard->number};
    struct fps_selection selection;
    g_autofree uint32_t *numbers = NULL;
    if (!fps_combining_sum(work, false, &sums, error) ||
        !fps_combining_select(work, &sums, &selection, &numbers, error))
        return false;
    struct fps_column cells = fps_rows_edit(&shard->rows, 0);
    size_t run = sums.whole && !sharding->interleaved ? sums.count : 1;
    double unit = ldexp(1, (int)-use->fraction_bits);
    for (size_t i = 0; i < sums.count; i += run)
        if (!add_terms(sharding->type, fps_column_at(cells, fps_selected(selection, i)),
                       sums.terms + i * sharding->width, run * sharding->width, unit))
            return fps_fail_overflow(sharding, error);
    return true;
}

GBytes *fps_combining_sum_counts(const struct fps_combining *work, GBytes *old, GError **error)
{
    g_autofree GBytes **parts = g_new(GBytes *, work->slices.count + 1);
    for (size_t i = 0; i <= work->slices.count; i++)
        parts[i] = i > 0 ? work->slices.at[i - 1].slice->chunk.data : old;
    GBytes *sum = fps_counts_sum(parts, work->slices.count + 1, work->shard->sharding->width);
    if (sum == NULL)
        fps_fail_overflow(work->shard->sharding, error);
    return sum;
}

static bool suits(const struct fps_chunk *chunk, const struct fps_sharding *sharding,
                  uint64_t combine)
{
    if (combine == FPS_ASSIGN)
        return chunk->encoding == FPS_RAW && chunk->column + chunk->more_columns == 0;
    return combine != FPS_UNTOUCHED && (sharding->type == FPS_COUNTS ? chunk->encoding == FPS_SPARSE
                                                                     : fps_chunk_has_terms(chunk));
}

static bool combine_job(struct fps_combining *work, GError **error)
{
    fps_shard *shard = work->shard;
    const struct fps_table_use *use = shard->sharding->type == FPS_STATES
                                          ? &(struct fps_table_use){.combine = FPS_ASSIGN}
                                          : &work->commit->step.tables[shard->table];
    FPS_EACH (accepted, work->slices)
        if (!suits(&accepted->slice->chunk, shard->sharding, use->combine))
            return fps_fail(error, FPS_FAILED, "a push to table \"%s\" does not suit the round",
                            shard->sharding->name);
    if (use->combine == FPS_ASSIGN)
        return write_slices(work, true, error);
    if (shard->sharding->type != FPS_COUNTS)
        return use->combine == FPS_APPLY_GRADIENT ? fps_combine_job_gradient(work, error)
                                                  : add_sums(work, use, error);
    GBytes *sum =
        fps_combining_sum_counts(work, use->combine == FPS_REPLACE ? NULL : shard->blob, error);
    if (sum != NULL)
        set_blob(shard, sum, work->set->round + 1);
    return sum != NULL;
}

bool fps_combine(struct fps_combining *work, GError **error)
{
    fps_shard_set *set = work->set;
    fps_shard_preserve(set, work->shard);
    work->shard->has_changed = true;
    if (!set->of_client)
        return combine_job(work, error);
    bool assign = work->slices.at->slice->head.assign;
    FPS_EACH (accepted, work->slices) /* a load stages slices that no push has checked */
        if (assign ? fps_chunk_has_terms(&accepted->slice->chunk) ||
                         accepted->slice->chunk.encoding > FPS_REMOVAL
                   : !suits(&accepted->slice->chunk, work->shard->sharding, FPS_ASSIGN))
            return fps_fail(error, FPS_INVALID, "a staged push is malformed");
    if (!(assign || set->spec.optimizer == FLEXPS_SUM ? write_slices(work, assign, error)
                                                      : fps_combine_client_gradient(work, error)))
        return false;
    fps_changes_begin(&work->shard->changes, set->round + 1);
    FPS_EACH (accepted, work->slices)
        fps_shard_add_receipt(work->shard,
                              (struct fps_receipt){fps_receipt_sender(accepted->slice->head),
                                                   accepted->slice->head.sequence, set->round + 1});
    return true;
}
