/* The shards that one server holds of one run, be it a job's or a client's. No I/O is done here.
 *
 * Every push is staged first. It then waits in its shards until it is applied: at once, at its
 * sender's word, or when a commit accepts it. So one that is repeated, late, refused or half
 * finished never counts twice or in part. All that a shard knows moves with it.
 *
 * Calls share the set's lock and take one shard's at a time. An open, a commit and the taking of a
 * snapshot have the set to themselves. */
#pragma once

#include "proto/wire/named_table.h"
#include "server/table/changes.h"

#include <pthread.h>
#include <stdatomic.h>

/* The last push of a client that a shard has applied. */
struct fps_receipt {
    uint64_t sender, sequence, version;
};

typedef struct fps_shard {
    GMutex lock;
    const struct fps_sharding *sharding;
    uint64_t table, number;
    enum fps_shard_role role;
    bool has_changed; /* ever */

    struct fps_rows rows;
    GBytes *blob;        /* in place of rows; may be NULL */
    GByteArray *partial; /* a state that is being put together */
    struct fps_changes changes;
    FPS_LIST(struct fps_receipt) receipts; /* by sender */

    FPS_LIST(struct fps_slice) staged; /* by sender, sequence and part */
    uint64_t staged_bytes, reserved_rows;
    GHashTable *new_keys; /* of the slices that are counted */
    uint64_t charged_rows, charged_bytes;

    bool is_measured; /* of a lazy table: the next two are up to date */
    double squares, magnitudes;
} fps_shard;

/* What all sets on a server share. */
struct fps_shard_host {
    unsigned threads;
    uint64_t memory_bytes;            /* the server's own budget */
    _Atomic uint64_t available_bytes; /* of that, given what other daemons hold */
    _Atomic uint64_t client_bytes, job_bytes;
    _Atomic uint64_t reserved_bytes; /* by jobs */
    _Atomic uint64_t snapshot_bytes; /* that the snapshots of clients' tables may have to copy */
};

typedef struct fps_shard_set {
    uint64_t run;
    struct fps_shard_host *host;
    bool of_client;
    char *name, *owner;
    bool is_at_quota; /* `max_rows` comes from its owner's quota, not from its own limit */
    struct fps_plan plan;
    struct fps_shardings shardings;

    pthread_rwlock_t lock;
    struct flexps_spec spec;
    fps_shard **shards; /* of all tables; NULL where absent */
    uint64_t round, map_version, opens;
    GMutex load_lock;
    uint64_t loads;
    uint64_t max_rows, reserved_bytes;
    _Atomic uint64_t rows; /* stored or reserved */
    FPS_LIST(struct fps_snapshot *) snapshots;
    struct fps_commit_reply measured; /* by the last commit, which may be repeated */
} fps_shard_set;

/* shard_set.c */

/* Fills the zeroed `set`, without any shards. Clear it even on failure. */
bool fps_shard_set_init(fps_shard_set *set, struct fps_shard_host *host,
                        const struct fps_open *request, GError **error);
void fps_shard_set_clear(fps_shard_set *set);
bool fps_shard_set_open(fps_shard_set *set, const struct fps_open *request, GError **error);

static inline fps_shard **fps_shard_of(const fps_shard_set *set, const struct fps_chunk *chunk)
{
    return &set->shards[set->shardings.at[chunk->table].first_shard + chunk->shard];
}

static inline bool fps_shard_is_served(const fps_shard *shard)
{
    return shard != NULL && shard->role == FPS_SHARD_SERVED;
}

/* FPS_STALE if a job's round is not the open one, and FPS_MOVED if a shard is not served here. */
bool fps_shard_set_admit(const fps_shard_set *set, const struct fps_pull *request, GError **error);

/* Brings the set's and the host's totals up to date, and unlocks the shard. */
void fps_shard_unlock(fps_shard_set *set, fps_shard *shard);
bool fps_shard_set_check_quota(const fps_shard_set *set, GError **error);

/* FPS_STALE, on which a client tries again, while a change could make snapshots copy more than
 * fits. They need less as they are read. */
bool fps_shard_set_may_change(const fps_shard_set *set, GError **error);

void fps_initial_values(const struct flexps_spec *spec, uint64_t key, void *values);
bool fps_fail_no_memory(const struct fps_sharding *sharding, GError **error);

/* staging.c. The caller has the shard's lock. */

/* Takes the slice's bytes, and drops them if it is staged or has been applied already. */
void fps_shard_stage(fps_shard *shard, struct fps_slice slice);

/* The first slice of a push, or of a later one. */
size_t fps_shard_find_staged(const fps_shard *shard, struct fps_push_head head, uint64_t part);

/* Frees a slice's bytes and its reservation. */
void fps_shard_empty_slice(fps_shard *shard, struct fps_slice *slice);
void fps_shard_drop_taken(fps_shard *shard);
void fps_shard_add_receipt(fps_shard *shard, struct fps_receipt receipt);

/* Lowers the reservations of its slices to the keys that are new. */
void fps_shard_count_new_keys(fps_shard *shard);
void fps_shard_age_staged(fps_shard *shard);

static inline bool fps_slice_is_of(const struct fps_slice *slice, struct fps_push_head head)
{
    return slice->head.sender == head.sender && slice->head.sequence == head.sequence;
}

/* Pushes that await a round take effect later than others, so they have receipts of their own. */
static inline uint64_t fps_receipt_sender(struct fps_push_head head)
{
    return head.mode == FPS_AWAIT_ROUND ? ~head.sender : head.sender;
}

/* The methods: push.c, pull.c, commit.c and snapshot.c. The caller has the set's lock. */

bool fps_shard_set_push(fps_shard_set *set, const struct fps_push *push,
                        struct fps_rows_reply *reply, GError **error);
bool fps_shard_set_apply(fps_shard_set *set, const struct fps_apply *apply,
                         struct fps_rows_reply *reply, GError **error);
bool fps_shard_set_pull(fps_shard_set *set, const struct fps_pull *pull,
                        struct fps_rows_reply *reply, GError **error);
bool fps_shard_set_commit(fps_shard_set *set, const struct fps_commit *commit,
                          struct fps_commit_reply *reply, GError **error);
bool fps_shard_set_snapshot(fps_shard_set *set, const struct fps_snapshot_request *request,
                            struct fps_snapshot_reply *reply, GError **error);
bool fps_shard_set_read(fps_shard_set *set, const struct fps_read *read, struct fps_image *image,
                        GError **error);
bool fps_shard_set_load(fps_shard_set *set, const struct fps_image *image, GError **error);

/* Call before a shard changes or goes, so that snapshots keep what they need of it. */
void fps_shard_preserve(fps_shard_set *set, fps_shard *shard);

/* Drops the snapshots that have not been read during so many calls of this, or with 0 all. */
void fps_shard_set_expire_snapshots(fps_shard_set *set, unsigned seconds);
