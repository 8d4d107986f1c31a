/* Internals of libflexps, the client library for named tables.
 *
 * A handle's pushes go one at a time, under its `send_lock`, each with the next sequence number.
 * That is all a shard needs to detect a duplicate. Pulls do not take the send lock. */
#pragma once

#include "common/base/atomic.h"
#include "proto/rpc/client.h"
#include "proto/wire/outbox.h"

/* Reference-counted: its user and each of its tables hold it. */
struct flexps {
    struct fps_credentials credentials;
    int retry_timeout_ms;
    double wait_seconds;
    fps_client *coordinator;        /* carries no rows, so that they cannot delay a lease renewal */
    _Atomic int64_t unreachable_us; /* when saving a table last gave up */
    GMutex lock;
    GHashTable *clients; /* for rows, by URL */
};

/* Which servers have a table's shards. Reference-counted and immutable. */
typedef struct fps_routing {
    uint64_t run;
    struct fps_shard_map map;
    int lease_ms;
    fps_client *clients[FPS_MAX_SERVERS];
} fps_routing;

/* Whether a table in barrier mode has lost steps, and its group has yet to say so. */
enum fps_rollback {
    FPS_NO_ROLLBACK,
    FPS_ROLLBACK_UNTOLD,
    FPS_ROLLBACK_TOLD, /* to the handle's user */
};

struct fps_compressor {
    enum flexps_compression method;
    double amount;
    float *unsent; /* under top-k, for each cell */
};

struct fps_group_member {
    bool joined;
    uint64_t rank, clients;
    uint64_t clocks, barriers;
    struct flexps_progress progress;
};

struct flexps_table {
    flexps *cluster;
    char *name;
    uint64_t id, sender;
    struct flexps_spec spec;
    struct fps_shardings shardings;

    GMutex send_lock;
    uint64_t sequence;
    bool is_unflushed;
    _Atomic uint64_t
        version; /* the latest that it has pushed or pulled; pulls need no lock for it */
    enum fps_rollback rollback;
    FPS_LIST(struct fps_transfer *) step_pushes; /* that wait for the next clock, in barrier mode */
    double learning_rate;
    struct fps_compressor compressor;
    enum fps_awaited unfinished; /* a wait that the coordinator may have recorded */

    GMutex lock; /* guards the rest; the run and `member` change only under both locks */
    fps_routing *routing;
    char *_Atomic losses; /* of the damaged checkpoint that it opened, until its user is told */
    struct fps_group_member member;
    GCond changed;
    GQueue tickets; /* that the I/O thread has not begun */
    uint64_t issued, finished;
    GThread *io_thread, *lease_thread;
    atomic_bool closing;
};

/* cluster.c */

/* Turns a result into a status and this thread's message, which starts with the table's name unless
 * that is NULL. Takes `error`. */
flexps_status fps_status_from_error(const char *name, GError *error);

/* FLEXPS_OK, unless `handle` is NULL or this process is a fork. */
flexps_status fps_check_handle(const void *handle);
bool fps_is_forked(void);

/* A number that tells this process from all others. */
uint64_t fps_process_id(void);

/* "" is the coordinator. The cluster owns the result. */
fps_client *fps_cluster_client(flexps *cluster, const char *url, GError **error);

/* routing.c */

/* A new reference to the table's current routing. */
fps_routing *fps_table_routing(flexps_table *table);
void fps_routing_unref(fps_routing *routing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_routing, fps_routing_unref)

/* Takes the description's map, and makes it the table's routing, unless another than `former` has
 * become that. */
bool fps_table_set_routing(flexps_table *table, const fps_routing *former,
                           struct fps_table_description *description, GError **error);

/* recovery.c */

/* The retry state of one operation. */
typedef struct fps_recovery {
    bool has_send_lock;
    int64_t until_us; /* when retries end; 0 at first, and after progress */
} fps_recovery;

/* After a call under `routing` has set `error`: whether to try again, with the error cleared. It
 * brings the table's routing up to date, and fails with FPS_DATA_LOST if a new run lacks what
 * this handle has pushed or pulled. */
bool fps_recover(flexps_table *table, const fps_routing *routing, fps_recovery *recovery,
                 GError **error);
bool fps_fail_rolled_back(GError **error);

/* FLEXPS_LOST, once, if the handle was the first to open a table whose checkpoint lacked rows. */
flexps_status fps_report_losses(flexps_table *table);

/* Notes that a push has taken effect in this version. The caller holds the send lock. */
void fps_note_push(flexps_table *table, uint64_t version);

/* transfer.c */

/* Where a chunk's rows are among the caller's. */
struct fps_origin {
    size_t offset;
    GBytes *order; /* uint32 indices from there, for keys that are pulled */
    float *unsent; /* under top-k: what its cells have left unsent, once it counts */
};

/* One pull or push. Set the first seven members, and leave the rest zero. */
typedef struct fps_transfer {
    flexps_table *table;
    struct flexps_rows rows;
    const char *pushed;        /* or NULL */
    char *pulled;              /* or NULL */
    struct fps_chunk model;    /* the encoding and columns of all chunks */
    struct fps_push_head head; /* zeros for a pull */
    bool is_one_message;       /* for each server */

    struct fps_outbox outbox;
    FPS_LIST(struct fps_origin) origins;
    size_t split_rows;
    uint64_t run, map_version;     /* of a push's last try */
    bool touched[FPS_MAX_SERVERS]; /* whether each server may have any of it */
    bool progressed;               /* in the last fps_transfer_run */

    GMutex lock;
    GCond released;
    unsigned borrowed; /* parts of the caller's memory that chunks still refer to */
} fps_transfer;

/* Nothing refers to the caller's memory afterwards, and the transfer may start over. */
void fps_transfer_clear(fps_transfer *transfer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_transfer, fps_transfer_clear)

/* How many keys are split among the shards at a time. */
size_t fps_transfer_batch_rows(const fps_transfer *transfer);

/* Sends the chunks that are not yet answered, several messages at a time, and stops at an error. */
bool fps_transfer_run(fps_transfer *transfer, const fps_routing *routing, GError **error);

/* How long to wait for one reply. */
int fps_reply_timeout_ms(const flexps_table *table, const fps_routing *routing);

bool fps_pull_rows(flexps_table *table, const struct flexps_rows *rows, void *values,
                   bool has_send_lock, GError **error);

/* push.c; the caller holds the send lock */

struct fps_async_op;

/* The rows and values have been checked. It pulls them too if asked, unless the push awaits a
 * round. */
bool fps_push_rows(flexps_table *table, const struct fps_async_op *op, struct fps_chunk model,
                   bool assign, GError **error);

/* Stages those pushes of the step again that are not staged in `run`. */
bool fps_restage_step(flexps_table *table, uint64_t run, GError **error);
void fps_forget_step(flexps_table *table);

/* compress.c */

/* Replaces the chunk's float32 values. Under top-k, sets `unsent`. */
void fps_compress_chunk(const flexps_table *table, uint64_t sequence, struct fps_chunk *chunk,
                        float **unsent);

/* sync.c; the caller holds the send lock */

bool fps_end_step(flexps_table *table, GError **error);
bool fps_check_no_wait(const flexps_table *table, GError **error);

/* Fails with FPS_DATA_LOST, once, if the table has lost steps. */
bool fps_check_no_rollback(flexps_table *table, GError **error);
void fps_leave_group(flexps_table *table);

/* async.c */

/* A call of the library, as a ticket keeps it. */
struct fps_async_op {
    bool (*perform)(flexps_table *table, const struct fps_async_op *op, GError **error);
    bool takes_send_lock;
    struct flexps_rows rows;
    const void *pushed;
    void *pulled;
    uint64_t rank, clients;
    struct fps_compressor compressor;
    double learning_rate;
};

/* Runs `op` now, or in the background if `ticket` is not NULL. */
flexps_status fps_async_op_run(flexps_table *table, struct fps_async_op op, flexps_ticket **ticket);

/* NULL with FPS_FULL if no thread can be created. */
GThread *fps_start_thread(const char *name, GThreadFunc body, void *data, GError **error);
