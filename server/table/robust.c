/* Gradients of sites that may lie. Each attempt's pushes are taken apart from the others', and one
 * that makes no sense counts against its site rather than end the job. */
#include "common/robust/aggregate.h"
#include "server/table/combine.h"

/* `unit` is that of a term. */
static bool read_shard(const fps_shard *shard, struct fps_push_head head, double unit, float *cells)
{
    g_auto(fps_row_sums) sums = {shard->sharding, .shard = shard->number};
    fps_row_sums_make_whole(&sums);
    for (size_t i = fps_shard_find_staged(shard, head, 0);
         i < shard->staged.count && fps_slice_is_of(&shard->staged.at[i], head); i++)
        if (!fps_chunk_has_terms(&shard->staged.at[i].chunk) ||
            !fps_row_sums_add(&sums, &shard->staged.at[i].chunk, 1, NULL))
            return false;
    for (size_t i = 0; i < sums.count * shard->sharding->width; i++)
        cells[i] = (float)(unit * sums.reals[i]);
    return true;
}

double *fps_aggregate_staged(const fps_shard_set *set, const struct fps_commit *commit,
                             GError **error)
{
    const struct fps_sharding *sharding = set->shardings.at;
    bool suits = fps_step_gradient_table(&commit->step) == 0 && set->plan.tables.count > 0 &&
                 commit->rule < FPS_AGGREGATE_RULES && commit->faulty <= FPS_MAX_FAULTY;
    for (uint64_t s = 0; suits && s < sharding->shards; s++)
        suits = fps_shard_is_served(set->shards[s]);
    size_t count = commit->accepted.count, cells = sharding->rows * sharding->width;
    g_autofree float *updates = suits ? g_try_malloc0_n(count + 1, cells * sizeof *updates) : NULL;
    if (updates == NULL) {
        fps_set_error(error, suits ? FPS_FAILED : FPS_INVALID,
                      suits ? "the server has no memory for the sites' updates"
                            : "the round's aggregate rule does not suit the run");
        return NULL;
    }
    g_autofree struct fps_site_update *given = g_new0(struct fps_site_update, count + 1);
    double unit = ldexp(1, (int)-commit->step.tables[0].fraction_bits);
    for (size_t i = 0; i < count; i++) {
        const struct fps_accepted *accepted = &commit->accepted.at[i];
        bool sound = accepted->size > 0;
        for (uint64_t s = 0; sound && s < sharding->shards; s++)
            sound = read_shard(set->shards[s], (struct fps_push_head){.sender = accepted->sender},
                               unit / accepted->size,
                               updates + i * cells + s * sharding->shard_rows * sharding->width);
        if (sound)
            given[i] = (struct fps_site_update){updates + i * cells,
                                                accepted->size *
                                                    (accepted->weight != 0 ? accepted->weight : 1)};
    }
    g_autoptr(fps_aggregator) aggregator = fps_aggregator_new(given, count, cells, commit->faulty);
    g_autofree double *gradient = g_new(double, cells);
    return fps_aggregator_combine(aggregator, (enum fps_aggregate_rule)commit->rule, gradient,
                                  error)
               ? g_steal_pointer(&gradient)
               : NULL;
}
