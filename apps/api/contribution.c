#include "apps/api/contribution.h"

#include "common/base/parallel.h"
#include "common/model/gradient_codec.h"
#include "common/model/row_sums.h"

#include <math.h>
#include <stdatomic.h>

/* What all threads add to one shard. */
struct shard_sums {
    GMutex lock;
    struct fps_row_sums sums;
    struct fps_chunks counts; /* of each thread, while they are drained */
    struct fps_chunks drained;
};

struct fps_contributions {
    const struct fps_plan *plan;
    const struct fps_step *step;
    struct fps_shardings shardings;
    struct shard_sums *shards[FPS_MAX_TABLES]; /* NULL unless the step sums into the table */
    FPS_LIST(fps_contribution *) threads;      /* made on first use */
};

struct fps_contribution {
    fps_contributions *all;
    size_t thread;
    struct fps_chunks assigned;
    struct fps_count_delta changes[FPS_MAX_TABLES];
    uint64_t terms; /* how many it has added */
    double extra_cpu_seconds;
    double weight;
    double totals[FPS_MAX_TOTALS];
    GBytes *state;
};

fps_contributions *fps_contributions_new(const struct fps_plan *plan, const struct fps_step *step,
                                         unsigned threads)
{
    fps_contributions *all = g_new0(fps_contributions, 1);
    all->plan = plan;
    all->step = step;
    fps_shardings_of_plan(&all->shardings, plan, false);
    fps_list_reset(all->threads, threads);
    for (size_t t = 0; t < plan->tables.count; t++) {
        const struct fps_sharding *sharding = &all->shardings.at[t];
        if (step->tables[t].combine >= FPS_ADD)
            all->shards[t] = g_new0(struct shard_sums, sharding->shards);
        for (uint64_t s = 0; all->shards[t] != NULL && s < sharding->shards; s++)
            all->shards[t][s].sums = (struct fps_row_sums){sharding, t, .shard = s};
    }
    return all;
}

/* The first round of a job makes about one change for each record. */
static bool stays_listed(const fps_contributions *all, size_t table)
{
    const struct fps_table *shape = &all->plan->tables.at[table];
    if (shape->type != FPS_COUNTS || all->shards[table] == NULL)
        return false;
    double records = 0;
    FPS_EACH (unit, all->plan->units)
        records += unit->moments[1];
    return !fps_count_deltas_may_be_dense((double)fps_table_cells(shape),
                                          (double)MIN(all->threads.count, all->plan->units.count),
                                          records);
}

fps_contribution *fps_contributions_of(fps_contributions *all, unsigned thread)
{
    if (all->threads.at[thread] != NULL)
        return all->threads.at[thread];
    fps_contribution *out = all->threads.at[thread] = g_new(fps_contribution, 1);
    *out = (fps_contribution){all, thread, .weight = 1};
    for (size_t t = 0; t < all->shardings.count; t++)
        out->changes[t] = (struct fps_count_delta){.rows = all->shardings.at[t].rows,
                                                   .width = all->shardings.at[t].width,
                                                   .stays_listed = stays_listed(all, t)};
    return out;
}

static void free_contribution(fps_contribution *out)
{
    fps_chunks_clear(&out->assigned);
    for (size_t t = 0; t < out->all->shardings.count; t++)
        fps_count_delta_clear(&out->changes[t]);
    g_bytes_unref(out->state);
    g_free(out);
}

void fps_contributions_free(fps_contributions *all)
{
    FPS_EACH (out, all->threads)
        g_clear_pointer(out, free_contribution);
    fps_list_clear(all->threads);
    for (size_t t = 0; t < all->shardings.count; t++) {
        for (uint64_t s = 0; all->shards[t] != NULL && s < all->shardings.at[t].shards; s++) {
            fps_row_sums_clear(&all->shards[t][s].sums);
            fps_chunks_clear(&all->shards[t][s].counts);
            fps_chunks_clear(&all->shards[t][s].drained);
        }
        g_free(all->shards[t]);
    }
    g_free(all);
}

void *fps_contribution_assign(fps_contribution *out, size_t table, uint64_t first_row,
                              uint64_t rows)
{
    const struct fps_table *shape = &out->all->plan->tables.at[table];
    const struct fps_sharding *sharding = &out->all->shardings.at[table];
    g_assert(table < out->all->shardings.count && !sharding->sparse &&
             out->all->step->tables[table].combine == FPS_ASSIGN);
    g_assert(first_row <= shape->rows && rows <= shape->rows - first_row);
    size_t size_bytes = rows * shape->width * fps_cell_bytes(shape);
    uint64_t pieces = shape->width / sharding->width;
    void *cells = g_malloc(size_bytes);
    g_autoptr(GBytes) data = g_bytes_new_take(cells, size_bytes);
    fps_chunks_add_range(
        &out->assigned, sharding,
        &(struct fps_chunk){table, 0, first_row * pieces, rows * pieces, .data = data});
    return cells;
}

void fps_contribution_set_weight(fps_contribution *contribution, double weight)
{
    contribution->weight = weight;
}

/* One call's terms on their way into a table. */
struct addition {
    const struct fps_sharding *sharding;
    struct shard_sums *shards;
    double scale, bound; /* the factor that gives whole numbers, and the limit on those */
    GError **error;
};

/* Bounding each term, and not only the running sum, makes failure independent of placement. */
static struct addition begin_adding(fps_contribution *out, size_t table, size_t terms,
                                    GError **error)
{
    const fps_contributions *all = out->all;
    g_assert(all->shards[table] != NULL);
    out->terms += terms;
    return (struct addition){&all->shardings.at[table], all->shards[table],
                             ldexp(out->weight, (int)all->step->tables[table].fraction_bits),
                             0x1p62 / (double)all->plan->units.count, error};
}

static inline bool add_terms(const struct addition *to, int64_t *cells, const double *terms,
                             size_t count)
{
    for (size_t i = 0; i < count; i++) {
        double scaled = terms[i] * to->scale;
        if (!(fabs(scaled) < to->bound))
            return fps_fail(to->error, FPS_FAILED,
                            "%g cannot be summed in table \"%s\", whose limit is %g", terms[i],
                            to->sharding->name, fabs(to->bound / to->scale));
        if (__builtin_add_overflow(cells[i], llrint(scaled), &cells[i]))
            return fps_fail_overflow(to->sharding, to->error);
    }
    return true;
}

/* `first` counts from the shard's first cell. */
static bool add_cells(const struct addition *to, struct shard_sums *shard, uint64_t first,
                      const double *terms, size_t count)
{
    size_t width = to->sharding->width;
    bool ok = true;
    g_mutex_lock(&shard->lock);
    fps_row_sums_expect(&shard->sums, (first + count - 1) / width - first / width + 1);
    for (size_t done = 0, run; ok && done < count; done += run) {
        uint64_t row = (first + done) / width, offset = (first + done) % width;
        size_t index = fps_row_sums_index(&shard->sums, row);
        run = shard->sums.whole ? count : MIN(count - done, width - offset);
        ok = add_terms(to, shard->sums.terms + index * width + offset, terms + done, run);
    }
    g_mutex_unlock(&shard->lock);
    return ok;
}

/* Threads start at different shards, so that they seldom wait for each other. */
static size_t turned(const fps_contribution *out, size_t index, size_t count)
{
    return (index + count * out->thread / out->all->threads.count) % count;
}

bool fps_contribution_add(fps_contribution *out, size_t table, uint64_t first_cell,
                          const double *terms, size_t count, GError **error)
{
    struct addition to = begin_adding(out, table, count, error);
    uint64_t cells = to.sharding->rows * to.sharding->width, end = first_cell + count;
    g_assert(!to.sharding->sparse && first_cell <= cells && count <= cells - first_cell);
    uint64_t shard_cells = to.sharding->shard_rows * to.sharding->width;
    size_t shards = count > 0 ? (end - 1) / shard_cells - first_cell / shard_cells + 1 : 0;
    for (size_t i = 0; i < shards; i++) {
        uint64_t shard = first_cell / shard_cells + turned(out, i, shards);
        uint64_t first = MAX(first_cell, shard * shard_cells);
        if (!add_cells(&to, &to.shards[shard], first - shard * shard_cells,
                       terms + (first - first_cell), MIN(end, (shard + 1) * shard_cells) - first))
            return false;
    }
    return true;
}

/* Adds the rows from `start` on that lie in one shard. Returns their end, or 0 on failure. */
static size_t add_row_run(const struct addition *to, const uint32_t *rows, size_t start, size_t end,
                          const double *terms)
{
    uint64_t shard = rows[start] / to->sharding->shard_rows,
             base = shard * to->sharding->shard_rows;
    size_t width = to->sharding->width, size = fps_shard_rows(to->sharding, shard), stop = start;
    while (stop < end && rows[stop] - base < size)
        stop++;
    struct fps_row_sums *sums = &to->shards[shard].sums;
    bool ok = true;
    g_mutex_lock(&to->shards[shard].lock);
    fps_row_sums_expect(sums, stop - start);
    for (size_t i = start; ok && i < stop; i++)
        ok = add_terms(to, sums->terms + fps_row_sums_index(sums, rows[i] - base) * width,
                       terms + i * width, width);
    g_mutex_unlock(&to->shards[shard].lock);
    return ok ? stop : 0;
}

bool fps_contribution_add_rows(fps_contribution *out, size_t table, const uint32_t *rows,
                               size_t count, const double *terms, GError **error)
{
    struct addition to =
        begin_adding(out, table, count * out->all->shardings.at[table].width, error);
    g_assert(to.sharding->width == out->all->plan->tables.at[table].width && !to.sharding->sparse);
    size_t middle = count > 0 ? turned(out, 0, count) : 0;
    for (int half = 0; half < 2; half++)
        for (size_t i = half == 0 ? middle : 0, end = half == 0 ? count : middle; i < end;)
            if ((i = rows[i] < to.sharding->rows ? add_row_run(&to, rows, i, end, terms) : i + 1) ==
                0)
                return false;
    return true;
}

bool fps_contribution_add_keys(fps_contribution *out, size_t table, const uint64_t *keys,
                               size_t count, const double *terms, GError **error)
{
    struct addition to =
        begin_adding(out, table, count * out->all->shardings.at[table].width, error);
    g_assert(to.sharding->sparse);
    size_t width = to.sharding->width;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        struct shard_sums *shard = &to.shards[fps_sparse_shard(keys[i])];
        g_mutex_lock(&shard->lock);
        fps_row_sums_reserve(&shard->sums, 1);
        size_t index = fps_row_sums_index(&shard->sums, keys[i]);
        ok = add_terms(&to, shard->sums.terms + index * width, terms + i * width, width);
        g_mutex_unlock(&shard->lock);
    }
    return ok;
}

struct fps_count_change *fps_contribution_changes(fps_contribution *out, size_t table, size_t max)
{
    g_assert(out->all->shardings.at[table].type == FPS_COUNTS && out->all->shards[table] != NULL);
    return fps_count_delta_reserve(&out->changes[table], max);
}

void fps_contribution_changed(fps_contribution *out, size_t table, size_t count)
{
    out->terms += count;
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

struct draining {
    fps_contributions *all;
    size_t table;
};

static bool encode_counts(void *context, size_t index, G_GNUC_UNUSED unsigned thread,
                          GError **error)
{
    const struct draining *draining = context;
    fps_contribution *out = draining->all->threads.at[index];
    const struct fps_sharding *sharding = &draining->all->shardings.at[draining->table];
    if (out == NULL || fps_count_delta_is_empty(&out->changes[draining->table]))
        return true;
    g_autoptr(GBytes) counts = fps_count_delta_finish(&out->changes[draining->table]);
    struct fps_chunks chunks = {0};
    fps_chunks_add_counts(&chunks, sharding, draining->table, counts);
    FPS_EACH (chunk, chunks) {
        struct shard_sums *shard = &draining->all->shards[draining->table][chunk->shard];
        g_mutex_lock(&shard->lock);
        *fps_list_add(shard->counts) = *chunk;
        g_mutex_unlock(&shard->lock);
    }
    fps_list_clear(chunks);
    return counts != NULL || fps_fail_overflow(sharding, error);
}

static bool merge_counts(void *context, size_t index, G_GNUC_UNUSED unsigned thread, GError **error)
{
    const struct draining *draining = context;
    struct shard_sums *shard = &draining->all->shards[draining->table][index];
    if (shard->counts.count == 0)
        return true;
    g_autofree GBytes **parts = g_new(GBytes *, shard->counts.count);
    for (size_t i = 0; i < shard->counts.count; i++)
        parts[i] = shard->counts.at[i].data;
    GBytes *sum = fps_counts_sum(parts, shard->counts.count, shard->sums.sharding->width);
    *fps_list_add(shard->drained) =
        (struct fps_chunk){draining->table, index, .data = sum, .encoding = FPS_SPARSE};
    return sum != NULL || fps_fail_overflow(shard->sums.sharding, error);
}

static void move_chunks(struct fps_chunks *from, struct fps_chunks *to)
{
    FPS_EACH (chunk, *from)
        *fps_list_add(*to) = *chunk;
    fps_list_clear(*from);
}

bool fps_contributions_drain(fps_contributions *all, struct fps_chunks *chunks, GError **error)
{
    uint64_t terms = 0;
    FPS_EACH (out, all->threads) {
        terms += *out != NULL ? (*out)->terms : 0;
        if (*out != NULL)
            move_chunks(&(*out)->assigned, chunks);
    }
    unsigned threads = fps_threads_for(terms * sizeof(int64_t), (unsigned)all->threads.count);
    for (size_t t = 0; t < all->shardings.count; t++) {
        const struct fps_sharding *sharding = &all->shardings.at[t];
        struct draining draining = {all, t};
        if (all->shards[t] != NULL && sharding->type == FPS_COUNTS &&
            !(fps_parallel_for(all->threads.count, threads, encode_counts, &draining, error) &&
              fps_parallel_for(sharding->shards, threads, merge_counts, &draining, error)))
            return false;
        for (uint64_t s = 0; all->shards[t] != NULL && s < sharding->shards; s++) {
            move_chunks(&all->shards[t][s].drained, chunks);
            fps_row_sums_take(&all->shards[t][s].sums, FPS_MAX_PACKED_TERMS, chunks);
        }
    }
    return true;
}
