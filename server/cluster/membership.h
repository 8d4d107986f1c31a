/* A roster: which workers there are, and which of them are alive. It does no I/O. Shard
 * servers have one of their own, and are treated alike.
 *
 * A worker that misses heartbeats, or hangs up, is suspect. When its lease runs
 * out it is dead. If it comes back after that it is a new worker with a new id,
 * so nothing that its old self was given can count. */
#pragma once

#include "common/os/platform.h"
#include "proto/wire/messages.h"

enum fps_health {
    FPS_ALIVE,
    FPS_SUSPECT,
    FPS_DEAD,
};

enum fps_drain_state {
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
    enum fps_drain_state drain_state; /* for the roster's owner to set */
    uint32_t connection;              /* 0 after a hang-up */
    int64_t heard_us;
    int64_t lease_ends_us;
    struct fps_platform platform;
    GStrv datasets;
    struct fps_calibration calibration; /* zeros until it has answered the last of its `gaugings` */
    uint64_t calibration_epoch;
    int64_t calibration_asked_us; /* when that was asked for */
};

enum fps_membership_change {
    FPS_MEMBERSHIP_JOINED,
    FPS_MEMBERSHIP_SUSPECTED,
    FPS_MEMBERSHIP_RECOVERED,
    FPS_MEMBERSHIP_DIED,
    FPS_MEMBERSHIP_LEFT,
};

struct fps_membership {
    int64_t lease_us;
    uint64_t last_id; /* start it at a number that no earlier server used */
    void (*changed)(void *self, struct fps_worker_entry *worker, enum fps_membership_change change);
    void *self;
    bool of_servers;

    FPS_LIST(struct fps_worker_entry) workers; /* the dead stay for a while */
    int64_t checked_us;
};

void fps_membership_clear(struct fps_membership *membership);

/* Renews a lease, or lets a worker in. FPS_CONFLICT if a healthy worker has the name. */
bool fps_membership_heartbeat(struct fps_membership *membership,
                              const struct fps_heartbeat_request *beat, uint32_t connection,
                              int64_t now_us, GError **error);

/* The living worker that a beat comes from, or NULL. */
struct fps_worker_entry *fps_membership_find(const struct fps_membership *membership,
                                             const struct fps_heartbeat_request *beat);

/* Living or dead; NULL if there is none. */
struct fps_worker_entry *fps_membership_named(const struct fps_membership *membership,
                                              const char *name);

static inline bool fps_is_serving(const struct fps_worker_entry *worker)
{
    return worker->health != FPS_DEAD && worker->drain_state == FPS_SERVING;
}

/* Every worker holds the dataset NULL. */
static inline bool fps_holds_dataset(const struct fps_worker_entry *worker, const char *dataset)
{
    return dataset == NULL || g_strv_contains((const char *const *)worker->datasets, dataset);
}

size_t fps_membership_serving(const struct fps_membership *membership, const char *dataset);

static inline const char *fps_membership_noun(const struct fps_membership *membership)
{
    return membership->of_servers ? "server" : "worker";
}

void fps_membership_leave(struct fps_membership *membership,
                          const struct fps_heartbeat_request *beat);
void fps_membership_hangup(struct fps_membership *membership, uint32_t connection, int64_t now_us);

/* Ends the leases that have run out. Call several times a second. */
void fps_membership_expire_leases(struct fps_membership *membership, int64_t now_us);

/* How long a beat may be held. */
uint64_t fps_membership_heartbeat_ms(const struct fps_membership *membership);
