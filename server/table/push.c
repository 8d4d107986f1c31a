/* Pushes, from their arrival until they are applied or await a round. */
#include "common/base/parallel.h"
#include "common/model/gradient_codec.h"
#include "server/table/combine.h"

#include <float.h>
#include <inttypes.h>

/* One push, in some of the set's shards. */
struct staged_push {
    fps_shard_set *set;
    struct fps_push_head head;
    FPS_LIST(fps_shard *) shards;
    bool withdraw;
    uint64_t size_bytes, reserved_rows;
    bool has_expired;
};

static struct fps_slice *next_slice(const struct staged_push *push, fps_shard *shard,
                                    struct fps_slice *last)
{
    size_t at = last != NULL ? (size_t)(last + 1 - shard->staged.at)
                             : fps_shard_find_staged(shard, push->head, 0);
    return at < shard->staged.count && fps_slice_is_of(&shard->staged.at[at], push->head)
               ? &shard->staged.at[at]
               : NULL;
}

static void add_up(struct staged_push *push, fps_shard *shard)
{
    for (struct fps_slice *slice = NULL; (slice = next_slice(push, shard, slice)) != NULL;) {
        push->size_bytes += fps_chunk_bytes(&slice->chunk);
        push->reserved_rows += slice->reserved_rows;
        push->has_expired |= slice->head.mode == FPS_EXPIRED;
    }
}

static bool settle_shard(void *context, size_t index, G_GNUC_UNUSED unsigned thread, GError **error)
{
    const struct staged_push *push = context;
    fps_shard *shard = push->shards.at[index];
    struct fps_combining work = {push->set, .shard = shard};
    g_mutex_lock(&shard->lock);
    for (struct fps_slice *slice = NULL; (slice = next_slice(push, shard, slice)) != NULL;) {
        slice->is_taken = push->withdraw || slice->head.mode <= FPS_AWAIT_SENDER;
        if (slice->is_taken && !push->withdraw)
            fps_list_add(work.slices)->slice = slice;
    }
    bool ok = work.slices.count == 0 || fps_combine(&work, error);
    fps_shard_drop_taken(shard);
    fps_shard_unlock(push->set, shard);
    fps_list_clear(work.slices);
    return ok;
}

/* Applies the push, or withdraws it. */
static bool settle(struct staged_push *push, GError **error)
{
    unsigned threads = fps_threads_for(push->size_bytes / 4, push->set->host->threads);
    return fps_parallel_for(push->shards.count, threads, settle_shard, push, error);
}

bool fps_shard_set_apply(fps_shard_set *set, const struct fps_apply *apply,
                         struct fps_rows_reply *reply, GError **error)
{
    if (apply->map_version < set->map_version)
        return fps_fail(error, FPS_MOVED, "a shard has moved to another server");
    if (!apply->withdraw && !fps_shard_set_may_change(set, error))
        return false;
    struct staged_push push = {set, .head = {apply->sender, .sequence = apply->sequence}};
    for (size_t index = 0; set->of_client && index < set->shardings.shards; index++) {
        fps_shard *shard = set->shards[index];
        if (!fps_shard_is_served(shard))
            continue;
        g_mutex_lock(&shard->lock);
        if (next_slice(&push, shard, NULL) != NULL)
            *fps_list_add(push.shards) = shard;
        add_up(&push, shard);
        g_mutex_unlock(&shard->lock);
    }
    push.withdraw = apply->withdraw;
    reply->round = set->round;
    bool ok =
        push.has_expired && !push.withdraw
            ? fps_fail(error, FPS_DATA_LOST,
                       "a server gave the push up after ten minutes; others may have applied it")
            : settle(&push, error);
    fps_list_clear(push.shards);
    return ok;
}

static bool fits(const fps_shard_set *set, GError **error)
{
    if (set->rows > set->max_rows && set->is_at_quota)
        return fps_fail(error, FPS_FULL,
                        "the quota of %s leaves it %" PRIu64 " rows on this server, and with this "
                        "push it would have more; erase rows, or ask for a higher --max-bytes",
                        set->owner, set->max_rows);
    return set->rows <= set->max_rows
               ? fps_shard_set_check_quota(set, error)
               : fps_fail(error, FPS_FULL,
                          "its limit of %" PRIu64 " bytes allows %" PRIu64 " rows on this server, "
                          "and with this push it would have more; create it again with a higher "
                          "memory_bytes, or if it has the default, add a server",
                          set->spec.memory_bytes, set->max_rows);
}

/* Every key reserves a row, until a limit makes it worth finding out which are new. A push that
 * adds no row is refused only if it would wait in memory that the server does not have. */
static bool check_limits(struct staged_push *push, GError **error)
{
    fps_shard_set *set = push->set;
    if (fits(set, NULL))
        return true;
    push->reserved_rows = 0;
    for (size_t index = 0; index < set->shardings.shards; index++) {
        if (set->shards[index] == NULL)
            continue;
        g_mutex_lock(&set->shards[index]->lock);
        fps_shard_count_new_keys(set->shards[index]);
        add_up(push, set->shards[index]);
        fps_shard_unlock(set, set->shards[index]);
    }
    if (push->reserved_rows > 0)
        return fits(set, error);
    return push->head.mode == FPS_APPLY_NOW || push->head.assign ||
           fps_shard_set_check_quota(set, error);
}

static bool decompress(struct fps_chunk *chunk, const struct fps_sharding *sharding, GError **error)
{
    size_t cells = chunk->count * sharding->width, size_bytes = fps_size_of(chunk->data);
    g_autofree int64_t *terms = g_new0(int64_t, cells + 1);
    if (sharding->type != FPS_F32 ||
        (size_bytes > 0 &&
         !fps_unpack(chunk->encoding, fps_data_of(chunk->data), size_bytes, terms, cells)))
        return fps_fail(error, FPS_INVALID, "the values do not fill the rows");
    double unit = ldexp(1, (int)CLAMP(chunk->exponent, -FLT_MAX_EXP * INT64_C(2), FLT_MAX_EXP));
    float *values = g_new(float, cells + 1);
    for (size_t i = 0; i < cells; i++)
        values[i] = (float)CLAMP((double)terms[i] * unit, -FLT_MAX, FLT_MAX);
    g_bytes_unref(chunk->data);
    chunk->data = g_bytes_new_take(values, cells * sizeof *values);
    chunk->encoding = FPS_RAW;
    return true;
}

/* Leaves the chunk raw, or a removal. */
static bool check_client_chunk(const fps_shard_set *set, bool assign, struct fps_chunk *chunk,
                               GError **error)
{
    const struct fps_sharding *sharding = set->shardings.at;
    bool is_state = chunk->column == 1 && chunk->more_columns + 2 == fps_sharding_columns(sharding);
    if (chunk->count == 0 || (chunk->column + chunk->more_columns > 0 && !is_state) ||
        ((is_state || chunk->encoding == FPS_REMOVAL) && !assign))
        return fps_fail(error, FPS_INVALID,
                        "a chunk has rows, and is assigned if it is a removal or optimizer state");
    if (fps_chunk_has_terms(chunk))
        return decompress(chunk, sharding, error);
    struct flexps_rows rows = {sharding->sparse ? fps_data_of(chunk->keys) : NULL,
                               chunk->shard * sharding->shard_rows + chunk->first, chunk->count,
                               sharding->width, set->spec.type};
    return chunk->encoding == FPS_REMOVAL ||
           (is_state ? fps_check_state(&set->spec, fps_data_of(chunk->data), chunk->count, error)
                     : fps_check_values(&rows, fps_data_of(chunk->data), error));
}

static bool check_head(const fps_shard_set *set, const struct fps_push *push, GError **error)
{
    const struct fps_push_head *head = &push->head;
    bool awaits_round = !set->of_client || (set->spec.sync == FLEXPS_BARRIER && !head->assign);
    if (head->sender == 0 || (head->sequence != 0) != set->of_client)
        return fps_fail(error, FPS_INVALID, "a push has a sender, and a client's a sequence too");
    if (!(head->learning_rate >= 0 && head->learning_rate <= 1e30))
        return fps_fail(error, FPS_INVALID, "learning_rate: expected a number from 0 up");
    if (head->mode > FPS_AWAIT_ROUND || (head->mode == FPS_AWAIT_ROUND) != awaits_round)
        return fps_fail(error, FPS_INVALID,
                        "a push awaits a round if it is a job's or a step's in barrier mode");
    return head->mode == FPS_APPLY_NOW || !push->pull ||
           fps_fail(error, FPS_INVALID, "a push that is staged cannot pull");
}

static bool check_chunks(const fps_shard_set *set, const struct fps_push *push,
                         struct fps_chunks *checked, GError **error)
{
    uint64_t raw_bytes = 0;
    FPS_EACH (chunk, push->chunks) {
        if (!fps_chunk_check(chunk, &set->shardings, error))
            return false;
        raw_bytes +=
            set->of_client ? chunk->count * fps_chunk_row_bytes(chunk, set->shardings.at) : 0;
        if (chunk->encoding >= FPS_RESET || raw_bytes > FPS_MAX_MESSAGE_BYTES)
            return fps_fail(error, FPS_INVALID, "a push has rows, and up to 16 MiB of them");
        struct fps_chunk *own = fps_list_add(*checked);
        *own = fps_chunk_ref(chunk);
        if (set->of_client && !check_client_chunk(set, push->head.assign, own, error))
            return false;
    }
    return fps_shard_set_admit(
        set, &(struct fps_pull){set->run, push->round, push->any_round, *checked}, error);
}

/* Takes the chunks' bytes. */
static bool stage(struct staged_push *push, struct fps_chunks *chunks, GError **error)
{
    bool agrees = true;
    FPS_EACH (chunk, *chunks) {
        fps_shard *shard = *fps_list_add(push->shards) = *fps_shard_of(push->set, chunk);
        push->size_bytes += fps_chunk_bytes(chunk);
        g_mutex_lock(&shard->lock);
        const struct fps_slice *earlier = next_slice(push, shard, NULL);
        agrees &= earlier == NULL || earlier->head.assign == push->head.assign;
        if (agrees)
            fps_shard_stage(shard, (struct fps_slice){push->head, .chunk = *chunk});
        else
            fps_chunk_clear(chunk);
        fps_shard_unlock(push->set, shard);
    }
    fps_list_clear(*chunks);
    return agrees || fps_fail(error, FPS_INVALID, "either all chunks of a push assign, or none");
}

bool fps_shard_set_push(fps_shard_set *set, const struct fps_push *request,
                        struct fps_rows_reply *reply, GError **error)
{
    struct fps_chunks chunks = {0};
    if (!check_head(set, request, error) || !fps_shard_set_may_change(set, error) ||
        !check_chunks(set, request, &chunks, error)) {
        fps_chunks_clear(&chunks);
        return false;
    }
    struct staged_push push = {set, .head = request->head};
    push.withdraw = !stage(&push, &chunks, error) || !check_limits(&push, error);
    bool ok = (push.head.mode != FPS_APPLY_NOW && !push.withdraw) ||
              (settle(&push, push.withdraw ? NULL : error) && !push.withdraw);
    fps_list_clear(push.shards);
    reply->round = set->round;
    return ok &&
           (!request->pull ||
            fps_shard_set_pull(set, &(struct fps_pull){.chunks = request->chunks}, reply, error));
}
