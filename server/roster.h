/* A roster: which workers there are, and which of them are alive. It does no I/O. Shard
 * servers have one of their own, and are treated alike.
 *
 * A worker that misses heartbeats, or hangs up, is suspect. When its lease runs
 * out it is dead. If it comes back after that it is a new worker with a new id,
 * so nothing that its old self was given can count. */
#pragma once

#include "common/platform.h"
#include "proto/messages.h"

enum fps_health {
    FPS_ALIVE,
    FPS_SUSPECT,
    FPS_DEAD,
};

enum fps_duty {
    FPS_SERVING,
    FPS_DRAINING, /* it is given nothing new, and hands over what it has */
    FPS_DRAINED,
};

struct fps_worker_entry {
    uint64_t id;
    char *name;
    uint64_t incarnation;
    unsigned threads;
    uint64_t memory_bytes;
    enum fps_health health;
    enum fps_duty duty;  /* for the roster's owner to set */
    uint32_t connection; /* 0 after a hang-up */
    int64_t heard_us;
    int64_t lease_ends_us;
    struct fps_platform platform;
    GStrv datasets;
    struct fps_gauge gauge; /* zeros until it has answered the last of its `gaugings` */
    uint64_t gaugings;
    int64_t gauged_us; /* when that was asked for */
};

enum fps_roster_change {
    FPS_ROSTER_JOINED,
    FPS_ROSTER_SUSPECTED,
    FPS_ROSTER_RECOVERED,
    FPS_ROSTER_DIED,
    FPS_ROSTER_LEFT,
};

struct fps_roster {
    int64_t lease_us;
    uint64_t last_id; /* start it at a number that no earlier server used */
    void (*changed)(void *self, struct fps_worker_entry *worker, enum fps_roster_change change);
    void *self;
    bool of_servers;

    FPS_LIST(struct fps_worker_entry) workers; /* the dead stay for a while */
    int64_t checked_us;
};

void fps_roster_clear(struct fps_roster *roster);

/* Renews a lease, or lets a worker in. FPS_CONFLICT if a healthy worker has the name. */
bool fps_roster_beat(struct fps_roster *roster, const struct fps_beat *beat, uint32_t connection,
                     int64_t now_us, GError **error);

/* The living worker that a beat comes from, or NULL. */
struct fps_worker_entry *fps_roster_find(const struct fps_roster *roster,
                                         const struct fps_beat *beat);

/* Living or dead; NULL if there is none. */
struct fps_worker_entry *fps_roster_named(const struct fps_roster *roster, const char *name);

static inline bool fps_is_serving(const struct fps_worker_entry *worker)
{
    return worker->health != FPS_DEAD && worker->duty == FPS_SERVING;
}

/* Every worker holds the dataset NULL. */
static inline bool fps_holds_dataset(const struct fps_worker_entry *worker, const char *dataset)
{
    return dataset == NULL || g_strv_contains((const char *const *)worker->datasets, dataset);
}

size_t fps_roster_serving(const struct fps_roster *roster, const char *dataset);

static inline const char *fps_roster_noun(const struct fps_roster *roster)
{
    return roster->of_servers ? "server" : "worker";
}

void fps_roster_leave(struct fps_roster *roster, const struct fps_beat *beat);
void fps_roster_hangup(struct fps_roster *roster, uint32_t connection, int64_t now_us);

/* Ends the leases that have run out. Call several times a second. */
void fps_roster_check(struct fps_roster *roster, int64_t now_us);

/* How long a beat may be held. */
uint64_t fps_roster_beat_ms(const struct fps_roster *roster);
