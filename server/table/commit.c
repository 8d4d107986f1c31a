/* A commit: the accepted pushes enter their shards, on all threads. */
#include "common/base/parallel.h"
#include "server/table/combine.h"

#include <float.h>
#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_FOLDED_TERMS =
        FPS_MAX_PAYLOAD_BYTES / (2 * sizeof(int64_t)), /* of a slice, which may move */
};

struct named {
    uint64_t sender, sequence;
    size_t order;
};

struct committing {
    fps_shard_set *set;
    const struct fps_commit *commit;
    struct named *accepted, *kept; /* by name */
    const double *aggregate;
    size_t *due;   /* the shards that have work, in order */
    double *stats; /* for each of those that has a gradient; they are the first */
    size_t stats_count;
};

static int by_name(const void *a, const void *b)
{
    const struct named *first = a, *second = b;
    if (first->sender != second->sender)
        return first->sender < second->sender ? -1 : 1;
    return (first->sequence > second->sequence) - (first->sequence < second->sequence);
}

static int by_order(const void *a, const void *b)
{
    const struct fps_accepted_slice *first = a, *second = b;
    if (first->order != second->order)
        return first->order < second->order ? -1 : 1;
    return (first->slice > second->slice) - (first->slice < second->slice);
}

static void sort_names(struct committing *all)
{
    const struct fps_commit *commit = all->commit;
    for (size_t i = 0; i < commit->accepted.count; i++)
        all->accepted[i] =
            (struct named){commit->accepted.at[i].sender, commit->accepted.at[i].sequence, i};
    for (size_t i = 0; i < commit->kept.count; i++)
        all->kept[i] = (struct named){.sender = commit->kept.at[i]};
    qsort(all->accepted, commit->accepted.count, sizeof(struct named), by_name);
    qsort(all->kept, commit->kept.count, sizeof(struct named), by_name);
}

/* The sender 0 has the sums that were folded. */
static void gather(const struct committing *all, struct fps_combining *work)
{
    const struct fps_commit *commit = all->commit;
    FPS_EACH (slice, work->shard->staged) {
        struct named name = {slice->head.sender, .sequence = slice->head.sequence};
        const struct named *accepted =
            bsearch(&name, all->accepted, commit->accepted.count, sizeof name, by_name);
        if (slice->head.mode == FPS_AWAIT_ROUND && !commit->robust &&
            (accepted != NULL || name.sender == 0))
            *fps_list_add(work->slices) = (struct fps_accepted_slice){
                slice, accepted != NULL ? accepted->order : 0,
                accepted != NULL ? commit->accepted.at[accepted->order].weight : 0};
        name.sequence = 0;
        bool kept = (commit->keeps_all && name.sender != 0) ||
                    bsearch(&name, all->kept, commit->kept.count, sizeof name, by_name) != NULL;
        slice->is_taken = !commit->folds && (accepted != NULL || !kept) &&
                          (slice->head.mode == FPS_AWAIT_ROUND || slice->head.mode == FPS_FOLDED);
    }
    if (work->slices.count > 1)
        qsort(work->slices.at, work->slices.count, sizeof *work->slices.at, by_order);
}

/* The names of the slices stay, so that a repeated push is still known. */
static bool fold(struct fps_combining *work, GError **error)
{
    fps_shard *shard = work->shard;
    g_auto(fps_row_sums) sums = {shard->sharding, shard->table, .shard = shard->number};
    struct fps_chunks folded = {0};
    FPS_EACH (accepted, work->slices)
        if (accepted->slice->chunk.encoding == FPS_RAW)
            return true;
    if (shard->sharding->type == FPS_COUNTS) {
        GBytes *counts = fps_combining_sum_counts(work, NULL, error);
        if (counts == NULL)
            return false;
        *fps_list_add(folded) =
            (struct fps_chunk){shard->table, shard->number, .data = counts, .encoding = FPS_SPARSE};
    } else if (!fps_combining_sum(work, false, &sums, error)) {
        return false;
    }
    fps_row_sums_take(&sums, MAX_FOLDED_TERMS, &folded);
    FPS_EACH (accepted, work->slices) {
        fps_shard_empty_slice(shard, accepted->slice);
        accepted->slice->head.mode = FPS_FOLDED;
        accepted->slice->is_taken = accepted->slice->head.sender == 0;
    }
    fps_shard_drop_taken(shard);
    FPS_EACH (chunk, folded) {
        chunk->part = (uint64_t)(chunk - folded.at);
        fps_shard_stage(shard, (struct fps_slice){{.mode = FPS_AWAIT_ROUND}, .chunk = *chunk});
    }
    fps_list_clear(folded);
    return true;
}

/* Whether the step has work for the shard even if nothing was pushed to it. */
static bool is_always_due(const fps_shard_set *set, const struct fps_commit *commit,
                          const fps_shard *shard)
{
    return !commit->folds && shard->table < set->plan.tables.count &&
           commit->step.tables[shard->table].combine >= FPS_REPLACE;
}

static bool commit_shard(void *context, size_t index, G_GNUC_UNUSED unsigned thread, GError **error)
{
    const struct committing *all = context;
    struct fps_optimizer_stats stats = {0};
    fps_shard *shard = all->set->shards[all->due[index]];
    struct fps_combining work = {all->set, shard, all->commit, .aggregate = all->aggregate,
                                 .stats = &stats};
    g_mutex_lock(&shard->lock);
    gather(all, &work);
    bool ok = (work.slices.count == 0 && !is_always_due(all->set, all->commit, shard)) ||
              (all->commit->folds ? fold : fps_combine)(&work, error);
    fps_shard_drop_taken(shard);
    fps_shard_unlock(all->set, shard);
    fps_list_clear(work.slices);
    if (shard->table == 0 && all->stats_count > 0)
        memcpy(all->stats + index * all->stats_count, stats.all, all->stats_count * sizeof(double));
    return ok;
}

static bool suits_optimizer(const struct fps_commit *commit, const struct fps_sharding *sharding)
{
    const struct fps_optimizer_step *optimizer = &commit->step.optimizer;
    if ((sharding->sparse && !sharding->has_steps) || (sharding->has_steps && commit->robust))
        return false;
    if (optimizer->kind == FPS_OPTIMIZER_MEASURE)
        return sharding->type == FPS_F32 || sharding->type == FPS_F64;
    return optimizer->kind <= FPS_OPTIMIZER_MOVE && optimizer->pairs <= FPS_MAX_LBFGS_PAIRS &&
           (optimizer->kind != FPS_OPTIMIZER_TRY || optimizer->pair < optimizer->pairs) &&
           (sharding->has_steps || !optimizer->catches_up) &&
           sharding->type == (optimizer->kind < FPS_OPTIMIZER_MEASURE ? FPS_F32 : FPS_F64) &&
           sharding->slots >= fps_optimizer_slots(optimizer->kind, optimizer->pairs);
}

static bool check_step(const fps_shard_set *set, const struct fps_commit *commit, GError **error)
{
    for (size_t t = 0; t < set->plan.tables.count; t++) {
        const struct fps_sharding *sharding = &set->shardings.at[t];
        const struct fps_table_use *use = &commit->step.tables[t];
        int64_t max_bits = sharding->type == FPS_I32 ? 0 : DBL_MAX_EXP;
        if (use->combine >= FPS_ADD &&
            (use->fraction_bits < -max_bits || use->fraction_bits > max_bits))
            return fps_fail(error, FPS_INVALID, "the round's scale does not suit table \"%s\"",
                            sharding->name);
        if (use->combine > FPS_APPLY_GRADIENT ||
            (use->combine == FPS_APPLY_GRADIENT && (t > 0 || !suits_optimizer(commit, sharding))))
            return fps_fail(error, FPS_INVALID, "the round's optimizer does not suit table \"%s\"",
                            sharding->name);
    }
    return !(set->of_client && (commit->folds || commit->robust)) ||
           fps_fail(error, FPS_INVALID, "only a job's pushes are folded or aggregated");
}

static bool commit_shards(fps_shard_set *set, const struct fps_commit *commit,
                          const double *aggregate, GError **error)
{
    g_autofree struct named *names =
        g_new(struct named, commit->accepted.count + commit->kept.count + 1);
    g_autofree size_t *due = g_new(size_t, set->shardings.shards + 1);
    struct committing all = {set,       commit,    names, names + commit->accepted.count,
                             aggregate, .due = due};
    size_t count = 0, measured = 0, work_bytes = 0;
    sort_names(&all);
    for (size_t index = 0; index < set->shardings.shards; index++) {
        const fps_shard *shard = set->shards[index];
        bool always = fps_shard_is_served(shard) && is_always_due(set, commit, shard);
        if (!always && !(fps_shard_is_served(shard) && shard->staged.count > 0))
            continue;
        due[count++] = index;
        measured += shard->table == 0;
        work_bytes += always ? shard->charged_bytes : shard->staged_bytes;
    }
    if (!commit->folds && !set->of_client && fps_step_gradient_table(&commit->step) == 0)
        all.stats_count = fps_optimizer_stats_count(&commit->step.optimizer);
    fps_list_reset(set->measured.optimizer_stats, measured * all.stats_count);
    all.stats = set->measured.optimizer_stats.at;
    return fps_parallel_for(count, fps_threads_for(work_bytes, set->host->threads), commit_shard,
                            &all, error);
}

/* After a failure, the set is good only for freeing. */
bool fps_shard_set_commit(fps_shard_set *set, const struct fps_commit *commit,
                          struct fps_commit_reply *reply, GError **error)
{
    if (commit->round > set->round)
        return fps_fail(error, FPS_STALE, "round %" PRIu64 " is not open", commit->round);
    if (commit->round == set->round) {
        if (!check_step(set, commit, error))
            return false;
        g_autofree double *aggregate =
            commit->robust ? fps_aggregate_staged(set, commit, error) : NULL;
        if ((commit->robust && aggregate == NULL) || !commit_shards(set, commit, aggregate, error))
            return false;
        set->round += !commit->folds;
    }
    fps_list_copy(reply->optimizer_stats, set->measured.optimizer_stats);
    return true;
}
