/* Internals of libflexps, the client library for named tables.
 *
 * A handle's pushes go one at a time, under its `send_lock`, each with the next sequence number.
 * That is all a server needs to detect a duplicate, and all the handle needs to know, after a
 * restart, which of its pushes the checkpoint has. Pulls do not take the send lock. */
#pragma once

#include "proto/rpc/client.h"

/* Reference-counted: its user and each of its tables hold it. */
struct flexps {
    struct fps_credentials credentials;
    int retry_timeout_ms;
    double wait_seconds;
    fps_client *coordinator; /* carries no rows, so that they cannot delay a lease renewal */
    GMutex lock;
    GHashTable *clients; /* for rows, by URL */
};

/* Which servers hold a table during one run. Reference-counted and immutable. */
typedef struct fps_routing {
    uint64_t run;
    struct fps_partitioner partitioner;
    int lease_ms;
    fps_client *clients[FPS_MAX_SERVERS];
} fps_routing;

/* What one server has acknowledged since the last flush, in the terms of an fps_receipt. */
struct fps_unflushed {
    uint64_t sequence, parts;
    uint64_t staged; /* the last push that awaits a round, or has been through one */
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

    GMutex send_lock;
    uint64_t sequence;
    struct fps_unflushed unflushed[FPS_MAX_SERVERS];
    FPS_LIST(uint64_t) step_pushes; /* that wait for the next clock, in barrier mode */
    double learning_rate;
    struct fps_compressor compressor;
    enum fps_awaited unfinished; /* a wait that the coordinator may have recorded */

    GMutex lock; /* guards the rest; the next two change only under both locks */
    fps_routing *routing;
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

/* "" is the coordinator. The cluster owns the result. */
fps_client *fps_cluster_client(flexps *cluster, const char *url, GError **error);

/* routing.c */

/* A new reference to the table's current routing. */
fps_routing *fps_table_routing(flexps_table *table);
void fps_routing_unref(fps_routing *routing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_routing, fps_routing_unref)

/* Checks the description, and makes the table's routing from it. */
bool fps_table_set_routing(flexps_table *table, const struct fps_table_description *description,
                           GError **error);

/* recovery.c */

/* The retry state of one operation. It starts as zeros, except for `has_send_lock`. */
typedef struct fps_recovery {
    bool has_send_lock;
    int64_t until_us; /* when retries end; 0 after progress */
    bool moved;       /* the last failure was the end of the run */
    struct fps_table_description description;
} fps_recovery;

void fps_recovery_clear(fps_recovery *recovery);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_recovery, fps_recovery_clear)

/* After a call under `routing` has set `error`: whether to try again, with the error cleared. It
 * follows the table to a new run, and fails with FPS_DATA_LOST if that run lacks pushes of this
 * handle. */
bool fps_recover(flexps_table *table, const fps_routing *routing, fps_recovery *recovery,
                 GError **error);

/* transfer.c */

/* The messages of one pull or push, under one routing. */
typedef struct fps_transfer {
    flexps_table *table;
    fps_routing *routing;
    struct flexps_rows rows;
    const char *pushed;          /* or NULL */
    char *pulled;                /* or NULL */
    struct fps_rows_call common; /* the fields that all messages share */

    uint8_t *done;                   /* a bit for each message that was answered */
    uint64_t parts[FPS_MAX_SERVERS]; /* how many messages each server has answered */
    bool touched[FPS_MAX_SERVERS];   /* whether each server was sent any */
    bool progressed;                 /* in the last fps_transfer_run */
} fps_transfer;

void fps_transfer_clear(fps_transfer *transfer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_transfer, fps_transfer_clear)

/* How many keys are split among the servers at a time. */
size_t fps_batch_rows(const struct flexps_spec *spec, uint64_t servers);

/* Sends the messages that are not yet answered, several at a time, and stops at an error. Nothing
 * refers to the caller's memory afterwards. */
bool fps_transfer_run(fps_transfer *transfer, GError **error);

/* How long to wait for one reply. */
int fps_reply_timeout_ms(const flexps_table *table, const fps_routing *routing);

/* pull.c */

bool fps_pull_rows(flexps_table *table, const struct flexps_rows *rows, void *values,
                   bool has_send_lock, GError **error);

/* push.c; the caller holds the send lock, and has checked the rows and values */

bool fps_push_rows(flexps_table *table, const struct flexps_rows *rows, const void *pushed,
                   void *pulled, bool assign, GError **error);

/* compress.c */

/* Fills the call's blocks from its float32 values. Under top-k, `unsent` becomes what the cells
 * have left unsent once this message is applied. */
bool fps_compress_values(const flexps_table *table, const void *values, struct fps_rows_call *call,
                         float **unsent, GError **error);

/* sync.c; the caller holds the send lock */

bool fps_end_step(flexps_table *table, GError **error);
bool fps_check_no_wait(const flexps_table *table, GError **error);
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
