/* What the files of libflexps share.
 *
 * A handle's pushes go one at a time, under its `turn`, each with the next sequence number. That is
 * all a server needs to tell a repeat, and all the handle needs to tell, after a restart, which of
 * its pushes the checkpoint has. Pulls take no turn. */
#pragma once

#include "proto/rpc/client.h"

/* Counted: its user and each of its tables hold it. */
struct flexps {
    struct fps_credentials credentials;
    int retry_timeout_ms;
    double wait_seconds;
    fps_client *coordinator; /* carries no rows, so that they cannot hold up a lease */
    GMutex lock;
    GHashTable *clients; /* for rows, by URL */
};

/* Where a table is during one run. Counted, and never changed. */
typedef struct fps_routing {
    uint64_t run;
    struct fps_partitioner partitioner;
    int lease_ms;
    fps_client *clients[FPS_MAX_SERVERS];
} fps_routing;

/* What one server has acknowledged since the last flush, as a receipt would put it. */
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
    enum fps_awaited unfinished; /* a wait that the coordinator may have heard of */

    GMutex lock; /* the rest; the next two change only under both */
    fps_routing *routing;
    struct fps_group_member member;
    GCond changed;
    GQueue tickets; /* that the porter has not begun */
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

/* table.c */

fps_routing *fps_table_routing(flexps_table *table);
void fps_routing_unref(fps_routing *placing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_routing, fps_routing_unref)

/* recovery.c */

/* One operation's way through failures. It starts as zeros, but for `has_turn`. */
typedef struct fps_recovery {
    bool has_send_lock;
    int64_t until_us; /* of its patience; 0 after progress */
    bool moved;       /* the last failure was the end of the run */
    struct fps_table_description description;
} fps_recovery;

void fps_recovery_clear(fps_recovery *recovery);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_recovery, fps_recovery_clear)

/* After a call under `placing` has set `error`: whether to try again, with the error cleared. It
 * follows the table to a new run, and fails with FPS_DATA_LOST if that lacks pushes of this handle.
 */
bool fps_recover(flexps_table *table, const fps_routing *placing, fps_recovery *recovery,
                 GError **error);

/* Checks the description, and makes the table's placing from it. */
bool fps_table_set_routing(flexps_table *table, const struct fps_table_description *description,
                           GError **error);

/* transfer.c */

/* The messages of one pull or push, under one placing. */
typedef struct fps_transfer {
    flexps_table *table;
    fps_routing *routing;
    struct flexps_rows rows;
    const char *pushed;          /* or NULL */
    char *pulled;                /* or NULL */
    struct fps_rows_call common; /* what they have in common */

    uint8_t *done;                   /* a bit for each that was answered */
    uint64_t parts[FPS_MAX_SERVERS]; /* how many of those each server had */
    bool touched[FPS_MAX_SERVERS];   /* whether it was sent any */
    bool progressed;                 /* in the last go */
} fps_transfer;

void fps_transfer_clear(fps_transfer *transfer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_transfer, fps_transfer_clear)

/* How many keys are dealt out to the servers at a time. */
size_t fps_batch_rows(const struct flexps_spec *spec, uint64_t servers);

/* Sends those that are yet to be answered, several at a time, and stops at an error. Nothing refers
 * to the caller's memory afterwards. */
bool fps_transfer_run(fps_transfer *transfer, GError **error);

/* How long one answer is waited for. */
int fps_reply_timeout_ms(const flexps_table *table, const fps_routing *placing);

/* rows.c */

bool fps_pull_rows(flexps_table *table, const struct flexps_rows *rows, void *values,
                   bool has_send_lock, GError **error);

/* push.c; the caller holds the turn, and has checked the rows and values */

bool fps_push_rows(flexps_table *table, const struct flexps_rows *rows, const void *pushed,
                   void *pulled, bool assign, GError **error);

/* compress.c */

/* Fills the call's blocks from its float32 values. Under top-k, `unsent` becomes what the cells
 * will have left once this counts. */
bool fps_compress_values(const flexps_table *table, const void *values, struct fps_rows_call *call,
                         float **unsent, GError **error);

/* member.c; the caller holds the turn */

bool fps_end_step(flexps_table *table, GError **error);
bool fps_check_no_wait(const flexps_table *table, GError **error);
void fps_leave_group(flexps_table *table);

/* tickets.c */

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

/* Now, or in the background if there is a place for a ticket. */
flexps_status fps_async_op_run(flexps_table *table, struct fps_async_op op, flexps_ticket **ticket);

/* NULL with an error if there is no room for another thread. */
GThread *fps_start_thread(const char *name, GThreadFunc body, void *data, GError **error);
