/* What changes the shards: loads, and pushes once they are committed. */
#include "server/table/shard/shards_private.h"

struct push_name {
    uint64_t attempt, sequence;
};

struct staged {
    struct push_name name; /* first, since it is the key */
    struct fps_chunk_batch parcel;
};

static guint hash_name(const void *key)
{
    const struct push_name *name = key;
    return (guint)(name->attempt * 8191 + name->sequence);
}

static gboolean same_name(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct push_name)) == 0;
}

static void free_staged(void *data)
{
    struct staged *staged = data;
    fps_chunk_batch_clear(&staged->parcel);
    g_free(staged);
}

GHashTable *fps_staging_new(void)
{
    return g_hash_table_new_full(hash_name, same_name, free_staged, NULL);
}

bool fps_shards_stage(fps_shards *shards, struct fps_push *push, GError **error)
{
    if (!(push->any_round || fps_shards_check_round(shards, push->round, error)) ||
        !fps_chunk_batch_check(&push->batch, shards->plan, error))
        return false;
    struct staged *staged = g_new(struct staged, 1);
    *staged = (struct staged){{push->attempt, push->sequence}, push->batch};
    push->batch = (struct fps_chunk_batch){0};
    g_hash_table_add(shards->staged, staged); /* a repeat replaces its twin */
    return true;
}

const struct fps_chunk_batch *fps_shards_staged(const fps_shards *shards, uint64_t attempt,
                                                uint64_t sequence)
{
    const struct staged *staged =
        g_hash_table_lookup(shards->staged, &(struct push_name){attempt, sequence});
    return staged != NULL ? &staged->parcel : NULL;
}

/* NULL if the round leaves the table alone. */
static const struct fps_combine_policy *policy_for(const struct fps_table *table,
                                                   const struct fps_table_use *use)
{
    if (use->combine == FPS_UNTOUCHED)
        return NULL;
    if (table->type == FPS_COUNTS)
        return &fps_combine_counts;
    if (use->combine == FPS_APPLY_GRADIENT)
        return &fps_combine_descend;
    return use->combine == FPS_ASSIGN ? &fps_combine_assign : &fps_combine_sum;
}

static bool slice_piece(fps_shards *shards, const struct fps_chunk *chunk,
                        const struct fps_step *step, double weight, GError **error)
{
    const struct fps_table *shape = &shards->plan->tables.at[chunk->table];
    const struct fps_held_table *table = &shards->tables[chunk->table];
    const struct fps_combine_policy *policy = policy_for(shape, &step->tables[chunk->table]);
    if (policy == NULL || (policy->takes >> chunk->encoding & 1) == 0 ||
        (chunk->slot > 0 && policy != &fps_combine_assign))
        return fps_fail(error, FPS_FAILED, "a push to table \"%s\" does not suit the round",
                        shape->name);
    const char *data = g_bytes_get_data(chunk->data, NULL);
    for (struct fps_segment part = {0}; fps_chunk_next_segment(chunk, shape, &table->cut, &part);) {
        struct fps_shard *shard = &table->shards.at[chunk->slot * table->cut.shards + part.shard];
        if (shard->cells == NULL)
            return fps_fail(error, FPS_FAILED, "a push to table \"%s\" went to the wrong server",
                            shape->name);
        *fps_list_add(shard->slices) =
            (struct fps_slice){data + part.offset, part.first % table->cut.shard_cells,
                               part.cells,         part.size_bytes,
                               chunk->encoding,    weight};
    }
    return true;
}

/* Chunk batches are visited in sequence, so the chunks of a state come in order. */
static bool gather(fps_shards *shards, const struct fps_chunk_batch *batch,
                   const struct fps_step *step, double weight, GError **error)
{
    FPS_EACH (chunk, batch->chunks)
        if (!slice_piece(shards, chunk, step, weight, error))
            return false;
    FPS_EACH (state, batch->states)
        if (!fps_state_append(&shards->states[state->unit].latest, state, error))
            return false;
    return true;
}

static bool apply_to_shard(fps_shards *shards, const struct fps_combine_policy *policy,
                           struct fps_combining *work, GError **error)
{
    if (!policy->apply(work, error))
        return false;
    const double *measures = work->optimizer_stats.all;
    if (policy == &fps_combine_descend)
        for (size_t i = 0; i < fps_optimizer_stats_count(&work->commit->step.optimizer); i++)
            *fps_list_add(shards->measured.optimizer_stats) = measures[i];
    return true;
}

/* Combines what has been gathered if `ok`, and forgets it either way. */
static bool apply(fps_shards *shards, const struct fps_commit *commit, const double *aggregate,
                  bool ok, GError **error)
{
    shards->measured.optimizer_stats.count = 0;
    for (size_t t = 0; t < shards->plan->tables.count; t++) {
        const struct fps_table_use *use = &commit->step.tables[t];
        const struct fps_combine_policy *policy = policy_for(&shards->plan->tables.at[t], use);
        const struct fps_held_table *table = &shards->tables[t];
        size_t count = policy == &fps_combine_assign ? table->shards.count : table->cut.shards;
        for (size_t s = 0; policy != NULL && s < count; s++) {
            struct fps_combining work = {
                &table->shards.at[s], s * table->cut.shard_cells, table->cut.shards, use, commit,
                .plan = shards->plan, .aggregate = aggregate};
            ok = ok && (work.shard->cells == NULL || apply_to_shard(shards, policy, &work, error));
            work.shard->slices.count = 0;
        }
    }
    return ok;
}

bool fps_shards_load(fps_shards *shards, const struct fps_push *load, GError **error)
{
    if (load->sequence < shards->loads)
        return true;
    if (load->sequence > shards->loads++)
        return fps_fail(error, FPS_FAILED, "the first rows came out of order");
    /* Counts have only the one way to combine, and adding them to nothing assigns them. */
    struct fps_commit commit = {0};
    for (size_t t = 0; t < FPS_MAX_TABLES; t++)
        commit.step.tables[t].combine = FPS_ASSIGN;
    return fps_chunk_batch_check(&load->batch, shards->plan, error) &&
           apply(shards, &commit, NULL, gather(shards, &load->batch, &commit.step, 0, error),
                 error);
}

static bool gather_accepted(fps_shards *shards, const struct fps_commit *commit, GError **error)
{
    FPS_EACH (accepted, commit->accepted) {
        for (uint64_t sequence = 0; sequence < accepted->pushes; sequence++) {
            const struct fps_chunk_batch *batch =
                fps_shards_staged(shards, accepted->attempt, sequence);
            if (batch == NULL)
                return fps_fail(error, FPS_FAILED, "a worker reported a push that never arrived");
            if (!gather(shards, batch, &commit->step, accepted->weight, error))
                return false;
        }
    }
    return true;
}

static gboolean is_over(void *name, G_GNUC_UNUSED void *staged, void *lingering)
{
    return ((const struct push_name *)name)->attempt < *(const uint64_t *)lingering;
}

static void drop_staged(fps_shards *shards, const struct fps_commit *commit)
{
    uint64_t lingering = commit->first_carried_over != 0 ? commit->first_carried_over : UINT64_MAX;
    g_hash_table_foreach_remove(shards->staged, is_over, &lingering);
    FPS_EACH (accepted, commit->accepted)
        for (struct push_name name = {accepted->attempt, 0};
             name.sequence < accepted->pushes && g_hash_table_remove(shards->staged, &name);)
            name.sequence++;
}

bool fps_shards_commit(fps_shards *shards, const struct fps_commit *commit, GError **error)
{
    if (commit->round < shards->round)
        return true;
    if (!fps_shards_check_round(shards, commit->round, error))
        return false;
    g_autofree double *aggregate =
        commit->robust ? fps_shards_aggregate(shards, commit, error) : NULL;
    bool gathered = commit->robust ? aggregate != NULL : gather_accepted(shards, commit, error);
    if (!apply(shards, commit, aggregate, gathered, error))
        return false;
    drop_staged(shards, commit);
    shards->round++;
    return true;
}

void fps_shards_measured(const fps_shards *shards, struct fps_commit_reply *reply)
{
    fps_list_copy(reply->optimizer_stats, shards->measured.optimizer_stats);
}
