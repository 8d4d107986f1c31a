/* The "combine" decision for named tables: assign, sum, or sum and then the engine's optimizer.
 * A result that would overflow stops at the largest value of its type. */
#include "apps/lib/sort.h"
#include "common/base/simd.h"
#include "common/model/gradient_codec.h"
#include "server/table/named/push.h"
#include "server/table/shard/optimizer.h"

#include <float.h>

enum {
    ROWS_AHEAD = 32
};

/* As they lie in a message. */
typedef float loose_f32 __attribute__((aligned(1), may_alias));
typedef double loose_f64 __attribute__((aligned(1), may_alias));
typedef int64_t loose_i64 __attribute__((aligned(1), may_alias));
typedef float loose_f32x8 __attribute__((vector_size(32), aligned(1), may_alias));

static inline float bounded(float value)
{
    return fabsf(value) <= FLT_MAX ? value : copysignf(FLT_MAX, value);
}

/* The bits of an infinity, less one, are those of the largest number. */
FPS_IN_KERNEL void add_singles(float *cells, const char *values, size_t count)
{
    size_t i = 0;
    for (; i + 8 <= count; i += 8) {
        fps_i32x8 bits = (fps_i32x8)(*(fps_f32x8 *)(cells + i) +
                                     *(const loose_f32x8 *)(values + i * sizeof(float)));
        *(fps_i32x8 *)(cells + i) = bits + ((bits & INT32_MAX) == 0x7f800000);
    }
    for (; i < count; i++)
        cells[i] = bounded(cells[i] + ((const loose_f32 *)values)[i]);
}

FPS_IN_KERNEL void add_cells(uint64_t type, void *cells, const char *values, size_t count)
{
    if (type == FLEXPS_FLOAT32)
        add_singles(cells, values, count);
    for (size_t i = 0; type == FLEXPS_FLOAT64 && i < count; i++) {
        double sum = ((double *)cells)[i] + ((const loose_f64 *)values)[i];
        ((double *)cells)[i] = CLAMP(sum, -DBL_MAX, DBL_MAX);
    }
    for (size_t i = 0; type == FLEXPS_INT64 && i < count; i++) {
        int64_t *cell = (int64_t *)cells + i, term = ((const loose_i64 *)values)[i];
        if (__builtin_add_overflow(*cell, term, cell))
            *cell = term < 0 ? INT64_MIN : INT64_MAX;
    }
}

FPS_KERNEL(write_part, (struct fps_rowset * set, const struct fps_push_part *part, bool assign),
           (set, part, assign))
{
    const char *values = g_bytes_get_data(part->values, NULL);
    const uint32_t *rows = part->rows != NULL ? part->rows : &part->first;
    size_t runs = part->rows != NULL ? part->count : 1;
    size_t run_cells = part->count / runs * set->spec.width;
    uint64_t type = set->spec.type;
    size_t run_bytes = run_cells * fps_value_bytes(type);
    struct fps_strided_column cells = set->cells;
    for (size_t i = 0; i < runs; i++, values += run_bytes) {
        if (i + ROWS_AHEAD < runs)
            __builtin_prefetch(fps_strided_column_at(cells, rows[i + ROWS_AHEAD]), 1);
        fps_rowset_touch(set, rows[i]);
        if (assign)
            fps_copy_row(fps_strided_column_at(cells, rows[i]), values, run_bytes);
        else
            add_cells(type, fps_strided_column_at(cells, rows[i]), values, run_cells);
    }
}

static void write_state(struct fps_rowset *set, const struct fps_push_part *part)
{
    const char *state = g_bytes_get_data(part->values, NULL);
    for (size_t i = 0; i < part->count; i++, state += fps_state_bytes(&set->spec)) {
        fps_rowset_touch(set, fps_part_row(part, i));
        fps_rowset_copy_state(set, fps_part_row(part, i), (char *)state, true);
    }
}

/* The gradient of consecutive rows: a range, or the row of one key. It sorts by `first`. */
struct run {
    uint32_t first, zero;
    uint32_t count;
    const loose_f32 *values;
};

static size_t list_runs(const struct fps_rowset *set, const struct fps_push_part *part,
                        struct run *runs)
{
    const loose_f32 *values = g_bytes_get_data(part->values, NULL);
    if (part->rows == NULL) {
        *runs = (struct run){part->first, 0, (uint32_t)part->count, values};
        return 1;
    }
    for (size_t i = 0; i < part->count; i++)
        runs[i] = (struct run){part->rows[i], 0, 1, values + i * set->spec.width};
    return part->count;
}

static void step_alike(struct fps_rowset *set, struct fps_optimizer_step *descent, uint64_t first,
                       size_t rows, double *gradient)
{
    size_t count = rows * set->spec.width;
    float *arrays[1 + FPS_ROW_SLOTS] = {fps_strided_column_at(set->cells, first)};
    for (size_t slot = 0; slot < FPS_ROW_SLOTS && set->slots[slot].at != NULL; slot++)
        arrays[1 + slot] = fps_strided_column_at(set->slots[slot], first);
    fps_optimize_floats(descent, gradient, count, arrays);
    for (size_t k = 0; k < G_N_ELEMENTS(arrays) && arrays[k] != NULL; k++)
        for (size_t i = 0; i < count; i++)
            arrays[k][i] = bounded(arrays[k][i]);
}

/* FTRL's penalties count once, so its rows count no steps. A stored row that has a count has had
 * them that many times in z. Takes the surplus out of z, so that the row keeps its values. */
static void rebase_ftrl(struct fps_rowset *set, uint64_t row, double steps)
{
    float *z = fps_strided_column_at(set->slots[0], row);
    const float *inverse_rate = fps_strided_column_at(set->slots[1], row);
    double l1 = set->spec.l1, l2 = set->spec.l2;
    for (size_t i = 0; i < set->spec.width; i++) {
        double excess = fabsf(z[i]) - steps * l1;
        if (excess <= 0)
            z[i] = (float)(z[i] / steps);
        else if (l2 == 0)
            z[i] = (float)copysign(l1 + excess, z[i]);
        else
            z[i] = (float)copysign(
                l1 + excess * (inverse_rate[i] + l2) / (inverse_rate[i] + steps * l2), z[i]);
    }
}

static void step_ftrl(struct fps_rowset *set, struct fps_optimizer_step *descent, uint64_t first,
                      size_t rows, double *gradient)
{
    for (uint64_t row = first; row < first + rows; row++) {
        uint32_t *steps = fps_strided_column_at(set->steps, row);
        if (*steps > 0)
            rebase_ftrl(set, row, *steps);
        *steps = 0;
    }
    step_alike(set, descent, first, rows, gradient);
}

/* Each row counts its own steps, so that one which is seldom pushed still starts gently. */
static void step(struct fps_rowset *set, struct fps_optimizer_step *descent, uint64_t first,
                 size_t rows, double *gradient)
{
    for (size_t done = 0, alike = rows; done < rows; done += alike) {
        if (set->steps.at != NULL) {
            uint32_t *steps = fps_strided_column_at(set->steps, first + done);
            descent->steps = *steps;
            for (alike = 0; done + alike < rows && steps[alike] == descent->steps; alike++)
                steps[alike] += steps[alike] < UINT32_MAX;
        }
        step_alike(set, descent, first + done, alike, gradient + done * set->spec.width);
    }
}

/* Runs that overlap lie in one shard, and are added up before their step. */
static void sweep(struct fps_rowset *set, struct fps_optimizer_step *descent,
                  const struct run *runs, size_t count, double *sums)
{
    size_t width = set->spec.width;
    for (const struct run *run = runs; run < runs + count;) {
        size_t first = run->first, rows = 0;
        do {
            size_t offset = run->first - first, end = offset + run->count;
            if (end > rows)
                memset(sums + rows * width, 0, (end - rows) * width * sizeof *sums);
            rows = MAX(rows, end);
            for (size_t i = 0; i < run->count * width; i++)
                sums[offset * width + i] += run->values[i];
        } while (++run < runs + count && run->first < first + rows);
        if (run + ROWS_AHEAD < runs + count)
            __builtin_prefetch(fps_strided_column_at(set->cells, run[ROWS_AHEAD].first), 1);
        fps_rowset_touch(set, first);
        (set->spec.optimizer == FLEXPS_FTRL ? step_ftrl : step)(set, descent, first, rows, sums);
    }
}

static void admit(struct fps_rowset *set, const struct fps_push_part *part)
{
    if (part->missing > 0)
        fps_rowset_admit(set, g_bytes_get_data(part->keys, NULL), part->count, part->rows);
}

static bool descend(struct fps_rowset *set, struct fps_staged *const *pushes, size_t count,
                    GError **error)
{
    const struct flexps_spec *spec = &set->spec;
    size_t total = 0, listed = 0, most_rows = 1;
    for (size_t p = 0; p < count; p++) {
        FPS_EACH (part, pushes[p]->parts) {
            total += part->rows != NULL ? part->count : 1;
            most_rows = part->rows != NULL ? most_rows : (size_t)1 << set->shift;
        }
    }
    g_autofree struct run *runs = g_try_new(struct run, 2 * total + 1);
    g_autofree double *sums = g_try_new(double, most_rows * spec->width);
    if (runs == NULL || sums == NULL)
        return fps_fail(error, FPS_FULL, "a server has no memory to add up %zu rows", total);
    for (size_t p = 0; p < count; p++) {
        FPS_EACH (part, pushes[p]->parts) {
            admit(set, part);
            listed += list_runs(set, part, runs + listed);
        }
    }
    double rate = pushes[0]->learning_rate;
    struct fps_optimizer_step descent = {
        spec->optimizer - FLEXPS_SGD, .l2 = spec->l2, .l1 = spec->l1,
        .rate = rate != 0 ? rate : spec->learning_rate, .momentum = spec->momentum};
    sweep(set, &descent, fps_sort(runs, runs + total, total, sizeof *runs), total, sums);
    return true;
}

bool fps_apply_pushes(struct fps_rowset *set, struct fps_staged *const *pushes, size_t count,
                      GError **error)
{
    if (count > 0 && set->spec.optimizer != FLEXPS_SUM && !pushes[0]->assign)
        return descend(set, pushes, count, error);
    for (size_t p = 0; p < count; p++) {
        FPS_EACH (part, pushes[p]->parts) {
            admit(set, part);
            if (part->is_state)
                write_state(set, part);
            else
                write_part(set, part, pushes[p]->assign);
        }
    }
    return true;
}

static bool unpack_block(const struct fps_term_block *block, float *values)
{
    size_t size_bytes = 0;
    const void *data = g_bytes_get_data(block->data, &size_bytes);
    g_autofree int64_t *terms = g_new0(int64_t, block->cells);
    if (size_bytes > 0 && !fps_unpack(block->encoding, data, size_bytes, terms, block->cells))
        return false;
    double unit = ldexp(1, (int)CLAMP(block->exponent, -FLT_MAX_EXP * INT64_C(2), FLT_MAX_EXP));
    for (size_t i = 0; i < block->cells; i++)
        values[i] = (float)CLAMP((double)terms[i] * unit, -FLT_MAX, FLT_MAX);
    return true;
}

GBytes *fps_call_values(const struct fps_rows_call *call, GError **error)
{
    size_t cells = call->count * call->width, done = 0;
    size_t size_bytes = cells * fps_value_bytes(call->type);
    if (call->blocks.count == 0 && g_bytes_get_size(call->values) == size_bytes)
        return g_bytes_ref(call->values);
    g_autofree float *values = g_new(float, cells);
    bool ok = call->type == FLEXPS_FLOAT32;
    FPS_EACH (block, call->blocks) {
        ok = ok && block->cells > 0 && block->cells <= MIN(cells - done, FPS_MAX_PACKED_TERMS) &&
             unpack_block(block, values + done);
        done += block->cells;
    }
    if (ok && done == cells)
        return g_bytes_new_take(g_steal_pointer(&values), size_bytes);
    fps_set_error(error, FPS_INVALID, "the values do not fill the rows");
    return NULL;
}
