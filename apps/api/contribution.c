#include "apps/api/contribution.h"

#include <math.h>
#include <string.h>

/* The terms for one table. Only cells from `first` up to `end` have been touched. */
struct sum {
    int64_t *cells;
    uint64_t first, end;
};

struct fps_contribution {
    const struct fps_plan *plan;
    const struct fps_step *step;
    FPS_LIST(struct fps_chunk) assigned;
    struct sum sums[FPS_MAX_TABLES];
    struct fps_count_delta changes[FPS_MAX_TABLES];
    double extra_cpu_seconds;
    double weight;
    double totals[FPS_MAX_TOTALS];
    GBytes *state;
};

fps_contribution *fps_contribution_new(const struct fps_plan *plan, const struct fps_step *step)
{
    fps_contribution *contribution = g_new0(fps_contribution, 1);
    contribution->plan = plan;
    contribution->step = step;
    contribution->weight = 1;
    for (size_t t = 0; t < plan->tables.count; t++)
        contribution->changes[t] = (struct fps_count_delta){.rows = plan->tables.at[t].rows,
                                                            .width = plan->tables.at[t].width};
    return contribution;
}

void fps_contribution_free(fps_contribution *contribution)
{
    FPS_EACH (chunk, contribution->assigned)
        g_bytes_unref(chunk->data);
    fps_list_clear(contribution->assigned);
    for (size_t t = 0; t < FPS_MAX_TABLES; t++) {
        g_free(contribution->sums[t].cells);
        fps_count_delta_clear(&contribution->changes[t]);
    }
    g_bytes_unref(contribution->state);
    g_free(contribution);
}

void *fps_contribution_assign(fps_contribution *out, size_t table, uint64_t first_row,
                              uint64_t rows)
{
    g_assert(table < out->plan->tables.count && out->step->tables[table].combine == FPS_ASSIGN);
    const struct fps_table *shape = &out->plan->tables.at[table];
    g_assert(first_row <= shape->rows && rows <= shape->rows - first_row);
    size_t size_bytes = rows * shape->width * fps_cell_bytes(shape);
    void *cells = g_malloc(size_bytes);
    *fps_list_add(out->assigned) = (struct fps_chunk){table, first_row * shape->width, FPS_RAW,
                                                      .data = g_bytes_new_take(cells, size_bytes)};
    return cells;
}

static int64_t *touch_cells(fps_contribution *out, size_t table, uint64_t first, uint64_t count)
{
    struct sum *sum = &out->sums[table];
    uint64_t cells = fps_table_cells(&out->plan->tables.at[table]);
    g_assert(first <= cells && count <= cells - first);
    if (sum->cells == NULL)
        *sum = (struct sum){g_new0(int64_t, MAX(cells, 1)), first, first};
    sum->first = MIN(sum->first, first);
    sum->end = MAX(sum->end, first + count);
    return sum->cells + first;
}

static bool fail_overflow(const fps_contribution *out, size_t table, GError **error)
{
    return fps_fail(error, FPS_FAILED, "a sum in table \"%s\" overflowed",
                    out->plan->tables.at[table].name);
}

void fps_contribution_set_weight(fps_contribution *contribution, double weight)
{
    contribution->weight = weight;
}

/* The conversion of terms to fixed point: the factor, and the limit on a scaled term. */
struct fixed_point {
    double scale, bound;
};

/* Bounding each term, and not only the running sum, makes failure independent of placement. */
static struct fixed_point fixed_point_of(const fps_contribution *out, size_t table)
{
    const struct fps_table_use *use = &out->step->tables[table];
    g_assert(use->combine >= FPS_ADD);
    return (struct fixed_point){ldexp(out->weight, (int)use->fraction_bits),
                                0x1p62 / (double)out->plan->units.count};
}

static bool add_terms(fps_contribution *out, size_t table, struct fixed_point fixed_point,
                      int64_t *cells, const double *terms, size_t count, GError **error)
{
    for (size_t i = 0; i < count; i++) {
        double scaled = terms[i] * fixed_point.scale;
        if (!(fabs(scaled) < fixed_point.bound))
            return fps_fail(error, FPS_FAILED,
                            "%g cannot be summed in table \"%s\", whose limit is %g", terms[i],
                            out->plan->tables.at[table].name,
                            fabs(fixed_point.bound / fixed_point.scale));
        if (__builtin_add_overflow(cells[i], llrint(scaled), &cells[i]))
            return fail_overflow(out, table, error);
    }
    return true;
}

bool fps_contribution_add(fps_contribution *out, size_t table, uint64_t first_cell,
                          const double *terms, size_t count, GError **error)
{
    return add_terms(out, table, fixed_point_of(out, table),
                     touch_cells(out, table, first_cell, count), terms, count, error);
}

bool fps_contribution_add_rows(fps_contribution *out, size_t table, const uint32_t *rows,
                               size_t count, const double *terms, GError **error)
{
    const struct fps_table *shape = &out->plan->tables.at[table];
    struct fixed_point fixed_point = fixed_point_of(out, table);
    int64_t *cells = touch_cells(out, table, 0, fps_table_cells(shape));
    for (size_t i = 0; i < count; i++)
        if (rows[i] < shape->rows &&
            !add_terms(out, table, fixed_point, cells + rows[i] * shape->width,
                       terms + i * shape->width, shape->width, error))
            return false;
    return true;
}

struct fps_count_change *fps_contribution_changes(fps_contribution *out, size_t table, size_t max)
{
    g_assert(out->plan->tables.at[table].type == FPS_COUNTS &&
             out->step->tables[table].combine >= FPS_ADD);
    return fps_count_delta_reserve(&out->changes[table], max);
}

void fps_contribution_changed(fps_contribution *out, size_t table, size_t count)
{
    fps_count_delta_commit(&out->changes[table], count);
}

void fps_contribution_add_cpu_seconds(fps_contribution *out, double cpu_seconds)
{
    out->extra_cpu_seconds += cpu_seconds;
}

double fps_contribution_take_cpu_seconds(fps_contribution *contribution)
{
    double seconds = contribution->extra_cpu_seconds;
    contribution->extra_cpu_seconds = 0;
    return seconds;
}

double *fps_contribution_totals(fps_contribution *out)
{
    return out->totals;
}

void fps_contribution_set_state(fps_contribution *out, GBytes *state)
{
    g_bytes_unref(out->state);
    out->state = state;
}

GBytes *fps_contribution_end_unit(fps_contribution *contribution, double *totals, size_t count)
{
    for (size_t i = 0; i < count; i++)
        totals[i] = contribution->totals[i];
    memset(contribution->totals, 0, sizeof contribution->totals);
    return g_steal_pointer(&contribution->state);
}

bool fps_contribution_merge(fps_contribution *contribution, fps_contribution *other, GError **error)
{
    FPS_EACH (chunk, other->assigned)
        *fps_list_add(contribution->assigned) = *chunk;
    fps_list_clear(other->assigned);
    for (size_t t = 0; t < FPS_MAX_TABLES; t++) {
        fps_count_delta_merge(&contribution->changes[t], &other->changes[t]);
        struct sum *from = &other->sums[t];
        if (from->cells == NULL)
            continue;
        int64_t *to = touch_cells(contribution, t, from->first, from->end - from->first);
        for (uint64_t cell = from->first; cell < from->end; cell++, to++)
            if (__builtin_add_overflow(*to, from->cells[cell], to))
                return fail_overflow(contribution, t, error);
        g_clear_pointer(&from->cells, g_free);
    }
    return true;
}

static bool drain_changes(fps_contribution *contribution, size_t table,
                          struct fps_chunk_batch *batch)
{
    const struct fps_table *shape = &contribution->plan->tables.at[table];
    g_autoptr(GBytes) whole = fps_count_delta_finish(&contribution->changes[table]);
    if (whole == NULL)
        return false;
    const char *data = g_bytes_get_data(whole, NULL);
    for (struct fps_count_iter stream = fps_count_iter(data, g_bytes_get_size(whole));
         stream.at != stream.end;) {
        const char *start = stream.at;
        while (stream.at != stream.end && (size_t)(stream.at - start) < FPS_MAX_PAYLOAD_BYTES / 4)
            stream.at += fps_count_row_bytes(fps_count_peek(&stream));
        GBytes *rows =
            g_bytes_new_from_bytes(whole, (size_t)(start - data), (size_t)(stream.at - start));
        *fps_list_add(batch->chunks) =
            (struct fps_chunk){table, 0, FPS_SPARSE, rows, .cells = fps_table_cells(shape)};
    }
    return true;
}

bool fps_contribution_drain(fps_contribution *contribution, struct fps_chunk_batch *batch,
                            GError **error)
{
    FPS_EACH (chunk, contribution->assigned)
        *fps_list_add(batch->chunks) = *chunk;
    fps_list_clear(contribution->assigned);
    for (size_t t = 0; t < FPS_MAX_TABLES; t++) {
        if (!fps_count_delta_is_empty(&contribution->changes[t]) &&
            !drain_changes(contribution, t, batch))
            return fail_overflow(contribution, t, error);
        struct sum *sum = &contribution->sums[t];
        if (sum->cells == NULL)
            continue;
        GBytes *data = g_bytes_new_with_free_func(
            sum->cells + sum->first, (sum->end - sum->first) * sizeof(int64_t), g_free, sum->cells);
        *fps_list_add(batch->chunks) = (struct fps_chunk){t, sum->first, FPS_FIXED, .data = data};
        sum->cells = NULL;
    }
    return true;
}
