#include "server/table/named/portion_private.h"

#include <inttypes.h>
#include <stdatomic.h>

bool fps_portion_charge(fps_portion *portion, GError **error)
{
    struct fps_allowance *allowance = portion->allowance;
    uint64_t due_bytes = portion->held_bytes + (portion->set.count + portion->reserved_rows) *
                                                   fps_row_cost_bytes(&portion->set.spec);
    bool grows = due_bytes > portion->charged_bytes;
    uint64_t change = due_bytes - portion->charged_bytes;
    uint64_t used_bytes = atomic_fetch_add(&allowance->used_bytes, change) + change;
    portion->charged_bytes = due_bytes;
    return !grows || used_bytes <= allowance->max_bytes ||
           fps_fail(error, FPS_FULL,
                    "a server has spent the %" PRIu64 " bytes that it has for all tables and "
                    "their waiting pushes; drop a table, or add a server",
                    allowance->max_bytes);
}

static bool make_rows(fps_portion *portion, const struct fps_portion_opening *opening,
                      GError **error)
{
    const struct flexps_spec *spec = &opening->spec;
    uint64_t cost_bytes = fps_row_cost_bytes(spec), allowed = spec->memory_bytes / cost_bytes;
    uint64_t fitting = MIN(portion->allowance->max_bytes / cost_bytes, FPS_MAX_PORTION_ROWS);
    uint64_t capacity = spec->rows > 0 ? fps_dense_portion_rows(opening)
                                       : MIN(MAX(allowed, opening->saved_rows), fitting);
    if (capacity > fitting)
        return fps_fail(error, FPS_FULL,
                        "a server can hold %" PRIu64 " of its rows, and would get %" PRIu64
                        "; add servers",
                        fitting, capacity);
    portion->max_rows = MIN((allowed + opening->servers - 1) / opening->servers, capacity);
    portion->set.spec = *spec;
    portion->set.count = spec->rows > 0 ? capacity : 0;
    return fps_portion_charge(portion, error) &&
           fps_rowset_open(&portion->set, opening, capacity, error);
}

fps_portion *fps_portion_new(const struct fps_portion_opening *opening,
                             struct fps_allowance *allowance, GError **error)
{
    struct fps_portion_opening settled = *opening;
    if (!fps_spec_apply_defaults(&settled.spec, error))
        return NULL;
    g_autoptr(fps_portion) portion = g_new0(fps_portion, 1);
    portion->run = opening->run;
    portion->lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    portion->allowance = allowance;
    fps_staging_open(portion);
    fps_receipts_open(portion);
    return make_rows(portion, &settled, error) ? g_steal_pointer(&portion) : NULL;
}

void fps_portion_free(fps_portion *portion)
{
    portion->allowance->used_bytes -= portion->charged_bytes;
    fps_staging_close(portion);
    fps_receipts_close(portion);
    fps_rowset_clear(&portion->set);
    g_free(portion);
}

typedef pthread_rwlock_t held_lock;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(held_lock, pthread_rwlock_unlock)

static held_lock *take_lock(fps_portion *portion, bool to_change)
{
    (to_change ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&portion->lock);
    return &portion->lock;
}

static bool check_unsealed(const fps_portion *portion, GError **error)
{
    return !portion->sealed || fps_fail(error, FPS_STALE, "the table is moving to other servers");
}

static struct flexps_rows rows_of(const struct fps_rows_call *call)
{
    size_t size_bytes = 0;
    const void *keys = g_bytes_get_data(call->keys, &size_bytes);
    return (struct flexps_rows){size_bytes > 0 ? keys : NULL, call->first, call->count, call->width,
                                call->type};
}

static bool are_ours(const struct fps_rowset *set, const struct flexps_rows *rows)
{
    if (rows->keys == NULL)
        return fps_partitioner_owner(set->spread, rows->first) == set->server &&
               rows->first >> set->shift == (rows->first + rows->count - 1) >> set->shift;
    bool ours = true;
    for (size_t i = 0; set->spread.servers > 1 && i < rows->count; i++)
        ours &= fps_partitioner_owner(set->spread, fps_key_at(rows->keys, i)) == set->server;
    return ours;
}

/* Checks which rows the call names, and finds them. The part borrows the call's keys. */
static bool locate(const struct fps_rowset *set, const struct fps_rows_call *call,
                   struct fps_push_part *part, GError **error)
{
    struct flexps_rows rows = rows_of(call);
    bool is_state = call->type == FPS_STATE_TYPE && fps_state_bytes(&set->spec) > 0;
    struct flexps_spec shape = is_state ? fps_state_shape(&set->spec) : set->spec;
    if (call->count == 0 || call->count > FPS_MAX_PART_BYTES / fps_row_bytes(&shape) ||
        (rows.keys != NULL && g_bytes_get_size(call->keys) != call->count * sizeof *rows.keys))
        return fps_fail(error, FPS_INVALID,
                        "a message has up to %d bytes of rows, and a key for each or for none",
                        FPS_MAX_PART_BYTES);
    if (!fps_check_rows(&shape, &rows, error))
        return false;
    if (!are_ours(set, &rows))
        return fps_fail(error, FPS_INVALID, "the rows are not this server's, or span two shards");
    *part =
        (struct fps_push_part){call->part, call->count, .keys = call->keys, .is_state = is_state};
    if (rows.keys == NULL) {
        part->first = fps_rowset_dense_row(set, call->first);
        return true;
    }
    part->rows = g_new(uint32_t, call->count);
    part->missing = fps_rowset_find(set, rows.keys, call->count, part->rows);
    return true;
}

/* That of a row that is not stored is zeros. */
static void gather_state(const struct fps_rowset *set, const struct fps_push_part *part,
                         char *state)
{
    size_t state_bytes = fps_state_bytes(&set->spec);
    memset(state, 0, part->count * state_bytes);
    for (size_t i = 0; i < part->count; i++)
        if (fps_part_row(part, i) != FPS_NO_ROW)
            fps_rowset_copy_state(set, fps_part_row(part, i), state + i * state_bytes, false);
}

static bool pull(const fps_portion *portion, const struct fps_rows_call *call,
                 struct fps_rows_reply *reply, GError **error)
{
    const struct fps_rowset *set = &portion->set;
    struct fps_push_part part;
    if (!locate(set, call, &part, error))
        return false;
    size_t size_bytes = part.count * call->width * fps_value_bytes(call->type);
    char *values = g_malloc(size_bytes);
    if (part.is_state)
        gather_state(set, &part, values);
    else if (part.rows != NULL)
        fps_rowset_gather(set, part.rows, g_bytes_get_data(part.keys, NULL), part.count, values);
    else
        memcpy(values, fps_strided_column_at(set->cells, part.first), size_bytes);
    g_free(part.rows);
    reply->values = g_bytes_new_take(values, size_bytes);
    return true;
}

static bool check_manner(const struct flexps_spec *spec, const struct fps_rows_call *call,
                         GError **error)
{
    if (call->sender == 0 || call->sequence == 0 || call->part >= FPS_MAX_PARTS)
        return fps_fail(error, FPS_INVALID, "a push has a sender, a sequence, and a part below %d",
                        FPS_MAX_PARTS);
    if (!(call->learning_rate >= 0 && call->learning_rate <= 1e30))
        return fps_fail(error, FPS_INVALID, "learning_rate: expected a number from 0 up");
    if (call->type == FPS_STATE_TYPE && !call->assign)
        return fps_fail(error, FPS_INVALID, "the optimizer's state can only be assigned");
    if (call->stage && call->pull)
        return fps_fail(error, FPS_INVALID, "a push that is staged cannot pull");
    return call->stage || call->assign || spec->sync != FLEXPS_BARRIER ||
           fps_fail(error, FPS_INVALID, "in barrier mode, a push must be staged");
}

/* Rows never move, so those that were found stay right while the lock is let go. */
static bool push(fps_portion *portion, const struct fps_rows_call *call,
                 struct fps_rows_reply *reply, GError **error)
{
    struct fps_push_part part;
    g_autoptr(held_lock) lock = take_lock(portion, false);
    if (!check_manner(&portion->set.spec, call, error) ||
        !locate(&portion->set, call, &part, error))
        return false;
    g_clear_pointer(&lock, pthread_rwlock_unlock);
    struct flexps_rows rows = rows_of(call);
    g_autoptr(GBytes) values = fps_call_values(call, error);
    bool sound = values != NULL &&
                 (part.is_state ? fps_check_state(&portion->set.spec,
                                                  g_bytes_get_data(values, NULL), part.count, error)
                                : fps_check_values(&rows, g_bytes_get_data(values, NULL), error));
    lock = take_lock(portion, true);
    if (!sound || !check_unsealed(portion, error)) {
        g_free(part.rows);
        return false;
    }
    part.keys = g_bytes_ref(part.keys);
    part.values = g_steal_pointer(&values);
    return fps_staging_take(portion, call, part, error) &&
           (!call->pull || pull(portion, call, reply, error));
}

/* Rows keep their numbers and are only added, so `first` serves as a cursor. */
static bool list_keys(const struct fps_rowset *set, const struct fps_rows_call *call,
                      struct fps_rows_reply *reply, GError **error)
{
    if (!set->spread.sparse)
        return fps_fail(error, FPS_INVALID, "it is dense, so its keys are its rows from 0 up");
    size_t count =
        MIN(set->count - MIN(set->count, call->first), FPS_PART_BYTES / sizeof(uint64_t));
    uint64_t *keys = g_new(uint64_t, count);
    for (size_t i = 0; i < count; i++)
        keys[i] = fps_key_at(fps_strided_column_at(set->keys, call->first + i), 0);
    reply->keys = g_bytes_new_take(keys, count * sizeof *keys);
    return true;
}

static void freeze(fps_portion *portion, const struct fps_portion_snapshot_request *freezing,
                   struct fps_portion_snapshot *view)
{
    portion->sealed |= freezing->refuse_clients;
    fps_rowset_freeze(&portion->set, freezing->since, view);
    fps_receipts_list(portion, view);
}

static bool read_shard(struct fps_rowset *set, const struct fps_shard_image *wanted,
                       struct fps_shard_image *image, GError **error)
{
    if (wanted->shard != UINT64_MAX)
        return (image->data = fps_rowset_read(set, wanted->shard, error)) != NULL;
    fps_rowset_thaw(set);
    return true;
}

bool fps_portion_serve(fps_portion *portion, enum fps_method method, const void *request,
                       void *reply, GError **error)
{
    if (method == FPS_ROWS_PUSH)
        return push(portion, request, reply, error);
    g_autoptr(held_lock) lock =
        take_lock(portion, method != FPS_ROWS_PULL && method != FPS_ROWS_KEYS);
    if (method <= FPS_PORTION_COMMIT && !check_unsealed(portion, error))
        return false;
    switch (method) {
    case FPS_ROWS_PULL:
        return pull(portion, request, reply, error);

    case FPS_ROWS_COMMIT:
        return fps_staging_settle(portion, request, error);
    case FPS_ROWS_KEYS:
        return list_keys(&portion->set, request, reply, error);
    case FPS_PORTION_LOAD:
        return fps_rowset_load(&portion->set, request, error) && fps_portion_charge(portion, error);
    case FPS_PORTION_COMMIT:
        return fps_staging_end_round(portion, request, error);
    case FPS_PORTION_COUNT:
        portion->sealed |= ((const struct fps_portion_snapshot_request *)request)->refuse_clients;
        ((struct fps_portion_snapshot *)reply)->rows = portion->set.count;
        return true;
    case FPS_PORTION_SNAPSHOT:
        freeze(portion, request, reply);
        return true;
    default:
        g_assert(method == FPS_PORTION_READ);
        return read_shard(&portion->set, request, reply, error);
    }
}
