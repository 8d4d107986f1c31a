/* Cluster membership and failure detection, by heartbeats and leases: which workers there are, and
 * which of them are alive. It does no I/O. Shard servers have a membership of their own.
 *
 * A worker that misses heartbeats, or disconnects, is suspect. When its lease expires it is dead.
 * If it comes back after that it is a new worker with a new id, so none of its earlier tasks
 * count. */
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
    struct fps_memory_limits limits;
    enum fps_health health;
    bool has_left;                    /* it is dead because it has said goodbye */
    enum fps_drain_state drain_state; /* set by the membership's owner */
    uint32_t connection;              /* 0 after a hang-up */
    int64_t last_heartbeat_us;
    int64_t last_seen_us; /* then, or when it hung up */
    int64_t lease_ends_us;
    /* Set by the membership's owner: its part of its limits, what runs hold, and what they may. */
    uint64_t memory_bytes, reserved_bytes, available_bytes;
    struct fps_platform platform;
    GStrv datasets;
    const char *user; /* that its heartbeats have proved; interned, and set by the owner */
    char *url;        /* this and the next two: of a shard server */
    struct fps_server_load load;
    uint64_t users_revision;
    struct fps_calibration calibration; /* zeros until the latest request is answered */
    uint64_t calibration_epoch;
    int64_t calibration_asked_us; /* when the latest was requested */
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
                              const struct fps_heartbeat_request *heartbeat, uint32_t connection,
                              int64_t now_us, GError **error);

/* The living worker that sent a heartbeat, or NULL. */
struct fps_worker_entry *fps_membership_find(const struct fps_membership *membership,
                                             const struct fps_heartbeat_request *heartbeat);

/* Living or dead; NULL if there is none. */
struct fps_worker_entry *fps_membership_named(const struct fps_membership *membership,
                                              const char *name);

static inline bool fps_is_serving(const struct fps_worker_entry *worker)
{
    return worker->health != FPS_DEAD && worker->drain_state == FPS_SERVING;
}

/* True for every worker if `dataset` is NULL. */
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
                          const struct fps_heartbeat_request *heartbeat);
void fps_membership_hangup(struct fps_membership *membership, uint32_t connection, int64_t now_us);

/* Ends the leases that have run out. Call several times a second. */
void fps_membership_expire_leases(struct fps_membership *membership, int64_t now_us);

/* How long the reply to a heartbeat may be held. */
uint64_t fps_membership_heartbeat_ms(const struct fps_membership *membership);
