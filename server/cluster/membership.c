#include "server/cluster/membership.h"

#include "common/base/clock.h"

#include <string.h>

enum {
    MAX_WORKERS = 10000,
    HEARTBEATS_PER_LEASE = 10,
    SUSPECT_AFTER_HEARTBEATS = 4,
    HANGUP_GRACE_SECONDS = 2, /* enough to reconnect */
    OWN_PAUSE_SECONDS = 1,
    REMEMBERED_SECONDS = 600,
};

static void clear_entry(struct fps_worker_entry *worker)
{
    g_free(worker->name);
    g_free(worker->url);
    g_strfreev(worker->datasets);
}

void fps_membership_clear(struct fps_membership *membership)
{
    FPS_EACH (worker, membership->workers)
        clear_entry(worker);
    fps_list_clear(membership->workers);
}

uint64_t fps_membership_heartbeat_ms(const struct fps_membership *membership)
{
    return (uint64_t)(membership->lease_us / FPS_US_PER_MS / HEARTBEATS_PER_LEASE);
}

struct fps_worker_entry *fps_membership_named(const struct fps_membership *membership,
                                              const char *name)
{
    FPS_EACH (worker, membership->workers)
        if (strcmp(worker->name, name) == 0)
            return worker;
    return NULL;
}

struct fps_worker_entry *fps_membership_find(const struct fps_membership *membership,
                                             const struct fps_heartbeat_request *heartbeat)
{
    struct fps_worker_entry *worker = fps_membership_named(membership, heartbeat->name);
    bool same = worker != NULL && worker->health != FPS_DEAD &&
                worker->incarnation == heartbeat->incarnation;
    return same ? worker : NULL;
}

size_t fps_membership_serving(const struct fps_membership *membership, const char *dataset)
{
    size_t count = 0;
    FPS_EACH (worker, membership->workers)
        count += fps_is_serving(worker) && fps_holds_dataset(worker, dataset);
    return count;
}

static void set_health(struct fps_membership *membership, struct fps_worker_entry *worker,
                       enum fps_health health, enum fps_membership_change change)
{
    if (worker->health == health)
        return;
    worker->health = health;
    membership->changed(membership->self, worker, change);
}

static void remove_entry(struct fps_membership *membership, struct fps_worker_entry *worker)
{
    clear_entry(worker);
    *worker = membership->workers.at[--membership->workers.count];
}

static struct fps_worker_entry *admit(struct fps_membership *membership,
                                      const struct fps_heartbeat_request *heartbeat, GError **error)
{
    struct fps_worker_entry *old = fps_membership_named(membership, heartbeat->name);
    const char *noun = fps_membership_noun(membership);
    size_t max = membership->of_servers ? FPS_MAX_SERVERS - 1 : MAX_WORKERS;
    if (*heartbeat->name == '\0' || strlen(heartbeat->name) > FPS_MAX_WORKER_NAME_BYTES ||
        heartbeat->threads == 0 || heartbeat->threads > FPS_MAX_WORKER_THREADS)
        fps_set_error(error, FPS_INVALID,
                      "a %s needs a name of at most %d bytes, and 1 to %d threads", noun,
                      FPS_MAX_WORKER_NAME_BYTES, FPS_MAX_WORKER_THREADS);
    else if (old != NULL && old->health == FPS_ALIVE)
        fps_set_error(error, FPS_CONFLICT,
                      "another %s is named \"%s\"; give this one its own --name", noun,
                      heartbeat->name);
    else if (old == NULL && membership->workers.count == max)
        fps_set_error(error, FPS_CONFLICT, "the coordinator already knows %zu %ss", max, noun);
    else {
        if (old != NULL) {
            set_health(membership, old, FPS_DEAD, FPS_MEMBERSHIP_DIED);
            remove_entry(membership, old);
        }
        struct fps_worker_entry *worker = fps_list_add(membership->workers);
        *worker = (struct fps_worker_entry){++membership->last_id,  g_strdup(heartbeat->name),
                                            heartbeat->incarnation, (unsigned)heartbeat->threads,
                                            heartbeat->limits,      .health = FPS_ALIVE};
        worker->url = g_strdup(heartbeat->url);
        worker->platform = fps_platform_of(heartbeat->version, heartbeat->cpu);
        worker->datasets = g_strsplit(heartbeat->datasets != NULL ? heartbeat->datasets : "", " ",
                                      FPS_MAX_DATASETS);
        membership->changed(membership->self, worker, FPS_MEMBERSHIP_JOINED);
        return worker;
    }
    return NULL;
}

bool fps_membership_heartbeat(struct fps_membership *membership,
                              const struct fps_heartbeat_request *heartbeat, uint32_t connection,
                              int64_t now_us, GError **error)
{
    struct fps_worker_entry *worker = fps_membership_find(membership, heartbeat);
    if (worker == NULL && (worker = admit(membership, heartbeat, error)) == NULL)
        return false;
    worker->load = heartbeat->load;
    worker->users_revision = heartbeat->users_revision;
    worker->connection = connection;
    worker->last_seen_us = worker->last_heartbeat_us = now_us;
    worker->lease_ends_us = now_us + membership->lease_us;
    set_health(membership, worker, FPS_ALIVE, FPS_MEMBERSHIP_RECOVERED);
    return true;
}

void fps_membership_leave(struct fps_membership *membership,
                          const struct fps_heartbeat_request *heartbeat)
{
    struct fps_worker_entry *worker = fps_membership_find(membership, heartbeat);
    if (worker == NULL)
        return;
    worker->has_left = true;
    set_health(membership, worker, FPS_DEAD, FPS_MEMBERSHIP_LEFT);
    remove_entry(membership, worker);
}

void fps_membership_hangup(struct fps_membership *membership, uint32_t connection, int64_t now_us)
{
    FPS_EACH (worker, membership->workers) {
        if (worker->connection != connection || worker->health == FPS_DEAD)
            continue;
        worker->connection = 0;
        worker->last_seen_us = now_us;
        worker->lease_ends_us =
            MIN(worker->lease_ends_us, now_us + HANGUP_GRACE_SECONDS * FPS_US_PER_SECOND);
        set_health(membership, worker, FPS_SUSPECT, FPS_MEMBERSHIP_SUSPECTED);
    }
}

void fps_membership_expire_leases(struct fps_membership *membership, int64_t now_us)
{
    /* If the server itself was paused, that time does not count against the leases. */
    int64_t gap_us = membership->checked_us != 0 ? now_us - membership->checked_us : 0;
    int64_t pause_us = gap_us > OWN_PAUSE_SECONDS * FPS_US_PER_SECOND ? gap_us : 0;
    membership->checked_us = now_us;
    for (size_t i = membership->workers.count; i-- > 0;) {
        struct fps_worker_entry *worker = &membership->workers.at[i];
        worker->last_heartbeat_us = MIN(worker->last_heartbeat_us + pause_us, now_us);
        worker->lease_ends_us += pause_us;
        if (now_us > worker->lease_ends_us + REMEMBERED_SECONDS * FPS_US_PER_SECOND &&
            worker->health == FPS_DEAD)
            remove_entry(membership, worker);
        else if (now_us > worker->lease_ends_us)
            set_health(membership, worker, FPS_DEAD, FPS_MEMBERSHIP_DIED);
        else if (now_us - worker->last_heartbeat_us >
                     membership->lease_us / HEARTBEATS_PER_LEASE * SUSPECT_AFTER_HEARTBEATS &&
                 worker->health == FPS_ALIVE)
            set_health(membership, worker, FPS_SUSPECT, FPS_MEMBERSHIP_SUSPECTED);
    }
}
