/* libflexps: named tables on a flexps cluster, under your own training loop. See libflexps(3).
 *
 *     flexps *cluster;
 *     flexps_table *table;
 *     struct flexps_spec spec = {.width = 1, .optimizer = FLEXPS_ADAGRAD, .learning_rate = 0.1};
 *     if (flexps_connect(NULL, &cluster) || flexps_create(cluster, "weights", &spec, &table))
 *         errx(1, "%s", flexps_error());
 *
 *     struct flexps_rows rows = {.keys = features, .count = count, .width = 1};
 *     flexps_pull(table, &rows, weights, NULL);
 *     ...
 *     flexps_push(table, &rows, gradient, NULL);
 *     flexps_flush(table, NULL);
 *
 * Any thread may make any call, except on a handle that is being closed.
 *
 * A call whose last argument is a `flexps_ticket **` blocks if that is NULL. Otherwise it returns
 * at once, and its keys and values belong to the library until the ticket has been waited for. On
 * one handle, every call takes effect after the tickets that were issued before it. */
#ifndef FLEXPS_H
#define FLEXPS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum flexps_status {
    FLEXPS_OK = 0,
    FLEXPS_FAILED = 1,      /* such as a disk that refused a checkpoint */
    FLEXPS_INVALID = 2,     /* a wrong name, spec, width, type, key or value; nothing changed */
    FLEXPS_UNREACHABLE = 3, /* retries timed out; a push may have counted, wholly or in part */
    FLEXPS_NOT_FOUND = 4,   /* no such table, or it has been dropped */
    FLEXPS_TIMEOUT = 5,     /* the other clients did not come; the call may be repeated */
    FLEXPS_DENIED = 6,      /* the token or the certificate */
    FLEXPS_CONFLICT = 8,    /* the table has another spec, or the rank is taken */
    FLEXPS_UNSUPPORTED = 9, /* the server is too old or too new */
    FLEXPS_CANCELLED = 10,  /* the handle was closed during a wait for other clients */
    FLEXPS_FULL = 11,       /* the table's limit, or memory here or on a server; nothing changed */
    FLEXPS_LOST = 12,       /* the table has lost pushes, or the lease ran out */
    FLEXPS_FORKED = 100     /* this process was forked from one that had connected */
} flexps_status;

enum flexps_type {
    FLEXPS_FLOAT32,
    FLEXPS_FLOAT64,
    FLEXPS_INT64
};

enum flexps_init {
    FLEXPS_ZEROS,
    FLEXPS_UNIFORM, /* from -init_scale to init_scale */
    FLEXPS_NORMAL   /* with init_scale as the standard deviation */
};

/* What a push does. All but the first take it as a gradient, and need float32. */
enum flexps_optimizer {
    FLEXPS_SUM,
    FLEXPS_SGD,
    FLEXPS_MOMENTUM,
    FLEXPS_ADAGRAD,
    FLEXPS_ADAM,
    FLEXPS_FTRL
};

enum flexps_sync {
    FLEXPS_ASYNC,  /* pushes count at once, and flexps_clock waits for nobody */
    FLEXPS_STALE,  /* likewise, but it waits while this client leads by over `staleness` */
    FLEXPS_BARRIER /* pushes count together, once every client has called flexps_clock */
};

enum flexps_compression {
    FLEXPS_EXACT,
    FLEXPS_FP16,
    FLEXPS_TOPK, /* the amount is the share of values that is sent; 0 for 0.03 */
    FLEXPS_QSGD  /* the amount is bits for each value, from 2 to 8; 0 for 4 */
};

/* In each struct, zero is the default, and what is reserved must be zero. */

struct flexps_options {
    const char *server;      /* $FLEXPS_SERVER, or else the installed server's socket */
    const char *token_file;  /* $FLEXPS_TOKEN_FILE */
    const char *tls_dir;     /* $FLEXPS_TLS_DIR */
    double patience_seconds; /* how long to retry a server that does not answer; 60 */
    double wait_seconds;     /* for other clients; 1800 */
    uint64_t reserved[8];
};

struct flexps_spec {
    uint64_t width; /* values in a row; required */
    uint64_t rows;  /* of a dense table; 0 makes it sparse, with any 64-bit number as a key */
    uint64_t type;  /* enum flexps_type */

    uint64_t init; /* enum flexps_init; a row's initial values depend only on the seed and key */
    double init_scale;
    uint64_t seed;

    uint64_t optimizer;   /* enum flexps_optimizer */
    double learning_rate; /* required with an optimizer */
    double momentum;      /* of FLEXPS_MOMENTUM and FLEXPS_ADAM; 0.9 */
    double l1, l2;        /* penalties, on the rows that a step touches */

    uint64_t sync; /* enum flexps_sync */
    uint64_t staleness;

    uint64_t memory_bytes;     /* the table's limit; a quarter of the servers' memory */
    double checkpoint_seconds; /* 60 */
    uint64_t reserved[8];
};

/* Which rows a call concerns. Its values are `count` rows of `width`, one after the other. */
struct flexps_rows {
    const uint64_t *keys; /* in any order, with repeats; NULL for a range of a dense table */
    uint64_t first;       /* of the range */
    uint64_t count;
    uint64_t width, type; /* of the caller's values; they must be the table's */
};

struct flexps_progress {
    uint64_t clock;   /* how many steps this client has ended */
    uint64_t slowest; /* the clock of the slowest client */
    uint64_t clients; /* that are alive and have not left */
    uint64_t reserved[5];
};

typedef struct flexps flexps;
typedef struct flexps_table flexps_table;
typedef struct flexps_ticket flexps_ticket;

const char *flexps_version(void);

/* What went wrong in this thread's last failed call. It is valid until the next one. */
const char *flexps_error(void);

/* `options` may be NULL. The connection lasts until its tables are closed too. */
flexps_status flexps_connect(const struct flexps_options *options, flexps **cluster);
void flexps_disconnect(flexps *cluster);

/* Tables */

/* Opens the table if it exists with this spec, so every client may make the same call. Only
 * memory_bytes and checkpoint_seconds may differ, which changes them. */
flexps_status flexps_create(flexps *cluster, const char *name, const struct flexps_spec *spec,
                            flexps_table **table);
flexps_status flexps_open(flexps *cluster, const char *name, flexps_table **table);

/* As of the opening, with its defaults filled in. It is valid until the handle is closed. */
const struct flexps_spec *flexps_spec_of(const flexps_table *table);

/* Finishes the handle's tickets, leaves its group, and flushes if it has pushed since its last
 * flush. Returns the status of that flush. The handle is freed whatever the status. */
flexps_status flexps_close(flexps_table *table);

/* Removes the table and its checkpoint. */
flexps_status flexps_drop(flexps *cluster, const char *name);

/* Rows */

/* A sparse row that was never written has its initial values, and takes no memory. */
flexps_status flexps_pull(flexps_table *table, const struct flexps_rows *rows, void *values,
                          flexps_ticket **ticket);

/* Counts once, however often it has to be sent. The values of a repeated key are added up. */
flexps_status flexps_push(flexps_table *table, const struct flexps_rows *rows, const void *values,
                          flexps_ticket **ticket);

/* Pushes, and pulls the same rows. Under FLEXPS_BARRIER it calls flexps_clock in between.
 * `pulled` may be `pushed`. */
flexps_status flexps_push_pull(flexps_table *table, const struct flexps_rows *rows,
                               const void *pushed, void *pulled, flexps_ticket **ticket);

/* Replaces the rows at once, in any mode, and leaves their optimizer state unchanged. */
flexps_status flexps_assign(flexps_table *table, const struct flexps_rows *rows, const void *values,
                            flexps_ticket **ticket);

/* Removes the rows at once, in any mode, so that they have their initial values and no optimizer
 * state. Those of a sparse table then take no memory. */
flexps_status flexps_erase(flexps_table *table, const struct flexps_rows *rows,
                           flexps_ticket **ticket);

/* The keys that a sparse table has stored, in no order. The caller frees them with free. */
flexps_status flexps_keys(flexps_table *table, uint64_t **keys, uint64_t *count);

/* Returns once all earlier pushes of this handle are in a checkpoint on disk. */
flexps_status flexps_flush(flexps_table *table, flexps_ticket **ticket);

/* For this handle's later pushes. A rate of 0 is the table's own. */
flexps_status flexps_set_rate(flexps_table *table, double learning_rate);
flexps_status flexps_set_compression(flexps_table *table, enum flexps_compression method,
                                     double amount);

/* Synchronizing clients */

/* Joins the table's group of `clients`, with a `rank` from 0, and waits until all have joined. A
 * client that then dies or leaves blocks nobody, and another may take its rank. */
flexps_status flexps_join(flexps_table *table, uint64_t rank, uint64_t clients,
                          flexps_ticket **ticket);

/* Ends this client's step, and waits as the table's `sync` says. */
flexps_status flexps_clock(flexps_table *table, flexps_ticket **ticket);

/* Waits until all clients have called it, and their earlier pushes count. Meanwhile this client
 * holds up no clock, so the others may take more steps than it did. */
flexps_status flexps_barrier(flexps_table *table, flexps_ticket **ticket);

/* As of the last flexps_join, flexps_clock or flexps_barrier. */
flexps_status flexps_progress_of(flexps_table *table, struct flexps_progress *progress);

/* Tickets */

/* Whether the call has ended, or does within `seconds`. */
int flexps_ready(flexps_ticket *ticket, double seconds);

/* Waits for the call, frees the ticket, and returns the call's status. Once for each ticket. */
flexps_status flexps_wait(flexps_ticket *ticket);

#ifdef __cplusplus
}
#endif

#endif
