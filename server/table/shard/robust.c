/* Gradients of sites that may lie. Each attempt's pushes are taken apart from the others', and one
 * that is missing or makes no sense counts against its site rather than end the job. */
#include "common/model/gradient_codec.h"
#include "common/robust/aggregate.h"
#include "server/table/shard/shards_private.h"

#include <math.h>

struct reading {
    const fps_shards *shards;
    size_t table;
    double unit;    /* of a term */
    int64_t *terms; /* room for a shard's */
    float *cells;
};

static bool read_piece(const struct reading *reading, const struct fps_chunk *chunk)
{
    const struct fps_table *shape = &reading->shards->plan->tables.at[reading->table];
    const struct fps_sharding *cut = &reading->shards->tables[reading->table].cut;
    if (chunk->table != reading->table || chunk->slot > 0 ||
        (fps_combine_descend.takes >> chunk->encoding & 1) == 0)
        return false;
    const char *data = g_bytes_get_data(chunk->data, NULL);
    for (struct fps_segment part = {0}; fps_chunk_next_segment(chunk, shape, cut, &part);) {
        if (!fps_unpack(chunk->encoding, data + part.offset, part.size_bytes, reading->terms,
                        part.cells))
            return false;
        for (size_t i = 0; i < part.cells; i++)
            reading->cells[part.first + i] += (float)(reading->unit * (double)reading->terms[i]);
    }
    return true;
}

static bool read_attempt(const struct reading *reading, const struct fps_accepted *accepted)
{
    for (uint64_t sequence = 0; sequence < accepted->pushes; sequence++) {
        const struct fps_chunk_batch *batch =
            fps_shards_staged(reading->shards, accepted->attempt, sequence);
        if (batch == NULL)
            return false;
        FPS_EACH (chunk, batch->chunks)
            if (!read_piece(reading, chunk))
                return false;
    }
    return true;
}

double *fps_shards_aggregate(const fps_shards *shards, const struct fps_commit *commit,
                             GError **error)
{
    size_t t = fps_step_gradient_table(&commit->step), count = commit->accepted.count;
    if (t >= shards->plan->tables.count || shards->servers != 1 ||
        commit->rule >= FPS_AGGREGATE_RULES || commit->faulty > FPS_MAX_FAULTY) {
        fps_set_error(error, FPS_INVALID, "the round's aggregate rule does not suit the run");
        return NULL;
    }
    size_t cells = fps_table_cells(&shards->plan->tables.at[t]);
    g_autofree float *updates = g_try_malloc0_n(count + 1, cells * sizeof *updates);
    if (updates == NULL) {
        fps_set_error(error, FPS_FAILED, "the server has no memory for %zu updates", count);
        return NULL;
    }
    g_autofree int64_t *terms = g_new(int64_t, shards->tables[t].cut.shard_cells);
    g_autofree struct fps_site_update *given = g_new0(struct fps_site_update, count + 1);
    double step = ldexp(1, (int)-commit->step.tables[t].fraction_bits);
    for (size_t i = 0; i < count; i++) {
        const struct fps_accepted *accepted = &commit->accepted.at[i];
        struct reading reading = {shards, t, step / accepted->size, terms, updates + i * cells};
        if (accepted->size > 0 && read_attempt(&reading, accepted))
            given[i] = (struct fps_site_update){
                reading.cells, accepted->size * (accepted->weight != 0 ? accepted->weight : 1)};
    }
    g_autoptr(fps_aggregator) offers = fps_aggregator_new(given, count, cells, commit->faulty);
    g_autofree double *gradient = g_new(double, cells);
    return fps_aggregator_combine(offers, (enum fps_aggregate_rule)commit->rule, gradient, error)
               ? g_steal_pointer(&gradient)
               : NULL;
}
