/* Pushes between their arrival and their effect. */
#include "apps/lib/sort.h"
#include "server/table/named/portion_private.h"

#include <inttypes.h>

enum {
    ABANDONED_SECONDS = 600,
    PART_OVERHEAD_BYTES = 512,
    SORTING_BYTES = 48, /* that the optimizer will need for each key */
};

static guint hash_name(const void *data)
{
    const struct fps_push_name *name = data;
    return (guint)fps_mix64(name->sender + name->sequence);
}

static gboolean are_same_name(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct fps_push_name)) == 0;
}

static void clear_part(struct fps_push_part *part)
{
    g_free(part->rows);
    g_bytes_unref(part->keys);
    g_bytes_unref(part->values);
}

static void free_push(void *data)
{
    struct fps_staged *push = data;
    FPS_EACH (part, push->parts)
        clear_part(part);
    fps_list_clear(push->parts);
    g_array_unref(push->newcomers);
    g_free(push);
}

void fps_staging_open(fps_portion *portion)
{
    portion->staged = g_hash_table_new_full(hash_name, are_same_name, NULL, free_push);
}

void fps_staging_close(fps_portion *portion)
{
    g_hash_table_unref(portion->staged);
}

static void give_back(fps_portion *portion, const struct fps_staged *push)
{
    portion->reserved_rows -= push->newcomers->len;
    portion->held_bytes -= push->held_bytes;
    fps_portion_charge(portion, NULL);
}

static void drop(fps_portion *portion, struct fps_staged *push)
{
    give_back(portion, push);
    g_hash_table_remove(portion->staged, &push->name);
}

static struct fps_staged *find_or_begin(fps_portion *portion, const struct fps_rows_call *call)
{
    struct fps_push_name name = {call->sender, call->sequence};
    struct fps_staged *push = g_hash_table_lookup(portion->staged, &name);
    if (push == NULL) {
        push = g_new(struct fps_staged, 1);
        *push = (struct fps_staged){name,
                                    call->assign,
                                    call->learning_rate,
                                    portion->set.spec.sync == FLEXPS_BARRIER && !call->assign,
                                    call->clock,
                                    .newcomers = g_array_new(FALSE, FALSE, sizeof(uint64_t))};
        g_hash_table_insert(portion->staged, &push->name, push);
    }
    push->idle_seconds = 0;
    return push;
}

static void keep_distinct(GArray *keys)
{
    g_autofree uint64_t *scratch = g_try_new(uint64_t, keys->len);
    if (scratch == NULL)
        return;
    const uint64_t *sorted = fps_sort(keys->data, scratch, keys->len, sizeof *scratch);
    guint count = 0;
    for (guint i = 0; i < keys->len; i++)
        if (count == 0 || sorted[i] != g_array_index(keys, uint64_t, count - 1))
            g_array_index(keys, uint64_t, count++) = sorted[i];
    g_array_set_size(keys, count);
}

static uint64_t count_distinct_newcomers(const fps_portion *portion)
{
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    GHashTableIter at;
    g_hash_table_iter_init(&at, portion->staged);
    for (const struct fps_staged *push; g_hash_table_iter_next(&at, NULL, (void **)&push);)
        g_array_append_vals(all, push->newcomers->data, push->newcomers->len);
    keep_distinct(all);
    return all->len;
}

/* A new key that is repeated reserves a row each time, until the limit makes that matter. */
static bool reserve_rows(fps_portion *portion, struct fps_staged *push,
                         const struct fps_push_part *part, GError **error)
{
    uint64_t others = portion->reserved_rows - push->newcomers->len, stored = portion->set.count;
    const char *keys = g_bytes_get_data(part->keys, NULL);
    guint next = push->newcomers->len;
    g_array_set_size(push->newcomers, next + (guint)part->missing);
    for (size_t i = 0; i < part->count; i++)
        if (part->rows[i] == FPS_NO_ROW)
            g_array_index(push->newcomers, uint64_t, next++) = fps_key_at(keys, i);
    if (stored + others + push->newcomers->len > portion->max_rows)
        keep_distinct(push->newcomers);
    portion->reserved_rows = others + push->newcomers->len;
    uint64_t expected = stored + portion->reserved_rows;
    if (expected > portion->max_rows && others > 0)
        expected = stored + count_distinct_newcomers(portion);
    if (expected > portion->max_rows)
        return fps_fail(error, FPS_FULL,
                        "its limit of %" PRIu64 " bytes allows %" PRIu64 " rows%s, and with this "
                        "push it would have more; create it again with a higher memory_bytes",
                        portion->set.spec.memory_bytes, portion->max_rows,
                        portion->set.spread.servers > 1 ? " on each server" : "");
    return fps_portion_charge(portion, error) && fps_rowset_expect(&portion->set, expected, error);
}

static bool add_part(fps_portion *portion, struct fps_staged *push, struct fps_push_part part,
                     bool stays, GError **error)
{
    size_t place = push->parts.count;
    while (place > 0 && push->parts.at[place - 1].number >= part.number)
        place--;
    if (place < push->parts.count && push->parts.at[place].number == part.number) {
        clear_part(&part);
        return true;
    }
    (void)fps_list_add(push->parts);
    memmove(push->parts.at + place + 1, push->parts.at + place,
            (push->parts.count - 1 - place) * sizeof part);
    push->parts.at[place] = part;
    size_t key_bytes = sizeof(uint64_t) + sizeof *part.rows +
                       (portion->set.spec.optimizer != FLEXPS_SUM ? SORTING_BYTES : 0);
    size_t held_bytes = PART_OVERHEAD_BYTES + g_bytes_get_size(part.values) +
                        (part.rows != NULL ? part.count * key_bytes : 0);
    /* One that is applied at once must not be refused after its fellows have been. */
    push->held_bytes += stays ? held_bytes : 0;
    portion->held_bytes += stays ? held_bytes : 0;
    return part.rows != NULL && part.missing > 0 ? reserve_rows(portion, push, &part, error)
                                                 : fps_portion_charge(portion, error);
}

static bool apply_alone(fps_portion *portion, struct fps_staged *push, uint64_t part,
                        GError **error)
{
    bool ok = fps_apply_pushes(&portion->set, &push, 1, error);
    if (ok)
        fps_receipts_note(portion, push->name, part);
    drop(portion, push);
    return ok;
}

bool fps_staging_take(fps_portion *portion, const struct fps_rows_call *call,
                      struct fps_push_part part, GError **error)
{
    /* A verdict's receipt is for part 0, and stands for all. */
    if (fps_receipts_cover(portion, (struct fps_push_name){call->sender, call->sequence},
                           call->stage ? 0 : call->part)) {
        clear_part(&part);
        return true;
    }
    struct fps_staged *push = find_or_begin(portion, call);
    if (push->assign != call->assign) {
        clear_part(&part);
        return fps_fail(error, FPS_INVALID, "either all parts of a push assign, or none");
    }
    if (!add_part(portion, push, part, call->stage, error)) {
        drop(portion, push);
        return false;
    }
    return call->stage || apply_alone(portion, push, call->part, error);
}

bool fps_staging_settle(fps_portion *portion, const struct fps_push_commit *verdict, GError **error)
{
    struct fps_push_name name = {verdict->sender, verdict->sequence};
    struct fps_staged *push = g_hash_table_lookup(portion->staged, &name);
    if (push != NULL && !push->for_round && push->parts.count == verdict->parts)
        return apply_alone(portion, push, 0, error);
    if (push != NULL)
        drop(portion, push);
    return verdict->parts == 0 || fps_receipts_cover(portion, name, 0) ||
           fps_fail(error, FPS_DATA_LOST,
                    "a server does not have all parts of the push, which others may have applied");
}

static void drop_where(fps_portion *portion, bool (*is_over)(fps_portion *, struct fps_staged *))
{
    GHashTableIter at;
    g_hash_table_iter_init(&at, portion->staged);
    for (void *push; g_hash_table_iter_next(&at, NULL, &push);) {
        if (is_over(portion, push)) {
            give_back(portion, push);
            g_hash_table_iter_remove(&at);
        }
    }
}

static bool is_of_ended_round(fps_portion *portion, struct fps_staged *push)
{
    return push->for_round && push->clock < portion->clock;
}

/* A repeat finds none of its pushes, and so does nothing. */
bool fps_staging_end_round(fps_portion *portion, const struct fps_round_end *end, GError **error)
{
    g_autoptr(GPtrArray) accepted = g_ptr_array_new();
    portion->clock = end->clock;
    FPS_EACH (name, end->accepted) {
        struct fps_staged *push = g_hash_table_lookup(portion->staged, name);
        if (push != NULL && is_of_ended_round(portion, push) &&
            fps_receipts_note_taken(portion, *name))
            g_ptr_array_add(accepted, push);
    }
    portion->sealed = !fps_apply_pushes(&portion->set, (struct fps_staged **)accepted->pdata,
                                        accepted->len, error);
    drop_where(portion, is_of_ended_round);
    return !portion->sealed;
}

static bool is_abandoned(G_GNUC_UNUSED fps_portion *portion, struct fps_staged *push)
{
    return !push->for_round && ++push->idle_seconds > ABANDONED_SECONDS;
}

/* A portion that is busy misses its turn. */
void fps_portion_age(fps_portion *portion)
{
    if (pthread_rwlock_trywrlock(&portion->lock) != 0)
        return;
    drop_where(portion, is_abandoned);
    pthread_rwlock_unlock(&portion->lock);
}
