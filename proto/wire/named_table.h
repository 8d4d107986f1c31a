/* Named tables, the key-value tables that belong to clients and outlast jobs: their partitioning
 * and their messages.
 *
 * A table's *run* is its time on one set of servers. A *portion* is one server's part of the table:
 * whole shards of a dense table, or the keys of a sparse one that hash to that server. A *receipt*
 * is a server's record of which of one client's pushes it has applied, so that a push that is sent
 * again counts only once. */
#pragma once

#include "common/base/random.h"
#include "proto/library/include/flexps.h"
#include "proto/wire/messages.h"

enum {
    FPS_MAX_TABLE_NAME_BYTES = 128,
    FPS_MAX_NAMED_TABLES = 1024,
    FPS_MAX_WIDTH = 1 << 16,
    FPS_MAX_CLIENTS = 4096,   /* in a group */
    FPS_MAX_RECEIPTS = 16384, /* that a portion keeps */
    FPS_MAX_PARTS = 1 << 22,  /* of a push */
    FPS_PART_BYTES = 1 << 20, /* the usual size of one */
    FPS_MAX_PART_BYTES = 8 << 20,
    FPS_DEFAULT_CHECKPOINT_SECONDS = 60,
    FPS_STATE_TYPE =
        3, /* in place of an enum flexps_type: the optimizer's state, in 4-byte words */
};

static inline uint64_t fps_default_memory_bytes(uint64_t servers_memory_bytes)
{
    return servers_memory_bytes / 4;
}

/* table_spec.c */

/* Refuses a name that is unsafe as a folder name or a command-line argument. */
bool fps_check_table_name(const char *name, GError **error);

/* Refuses what is out of bounds or would have no effect, and fills in `momentum`. */
bool fps_spec_apply_defaults(struct flexps_spec *spec, GError **error);

/* The first key in which they differ, or NULL. The two that may change come last. */
const char *fps_spec_difference(const struct flexps_spec *a, const struct flexps_spec *b);

/* The names of each enum's values. They end with NULL. */
extern const char *const fps_value_type_names[],
    *const fps_init_names[], *const fps_optimizer_names[], *const fps_table_sync_names[];

/* Refuses values of another width or type, and rows that the table cannot have. The keys need not
 * be aligned. */
bool fps_check_rows(const struct flexps_spec *spec, const struct flexps_rows *rows, GError **error);

/* Refuses a NaN or an infinity. */
bool fps_check_values(const struct flexps_rows *rows, const void *values, GError **error);

static inline size_t fps_value_bytes(uint64_t type)
{
    return type == FLEXPS_FLOAT32 || type == FPS_STATE_TYPE ? 4 : 8;
}

static inline size_t fps_row_bytes(const struct flexps_spec *spec)
{
    return spec->width * fps_value_bytes(spec->type);
}

static inline size_t fps_bytes_per_row(const struct flexps_rows *rows)
{
    return rows->width * fps_value_bytes(rows->type);
}

static inline uint64_t fps_key_at(const void *keys, size_t index)
{
    uint64_t key;
    memcpy(&key, (const char *)keys + index * sizeof key, sizeof key);
    return key;
}

/* Inlined, so that a row of one value is a single move. */
static inline void fps_copy_row(void *to, const void *from, size_t row_bytes)
{
    if (row_bytes == 4)
        memcpy(to, from, 4);
    else if (row_bytes == 8)
        memcpy(to, from, 8);
    else
        memcpy(to, from, row_bytes);
}

/* A shard has 2 to the power of this many rows: the most that fit in a part. */
static inline unsigned fps_shard_shift(size_t row_bytes)
{
    return 63 - (unsigned)__builtin_clzll(MAX(FPS_PART_BYTES / row_bytes, 1));
}

/* Maps each row to the server that owns it. */
struct fps_partitioner {
    uint64_t servers;
    bool sparse;
    unsigned shift; /* of a dense table's shards */
};

static inline struct fps_partitioner fps_partitioner_of(const struct flexps_spec *spec,
                                                        uint64_t servers)
{
    return (struct fps_partitioner){servers, spec->rows == 0, fps_shard_shift(fps_row_bytes(spec))};
}

static inline size_t fps_partitioner_owner(struct fps_partitioner partitioner, uint64_t key)
{
    return partitioner.sparse ? (fps_mix64(key) >> 32) * partitioner.servers >> 32
                              : (key >> partitioner.shift) % partitioner.servers;
}

/* table_state.c. A row's optimizer state is each of its slots, which are as wide as the row, and
 * then perhaps a uint32 count of steps. */

size_t fps_slot_count(const struct flexps_spec *spec);
bool fps_has_step_count(const struct flexps_spec *spec);
size_t fps_state_bytes(const struct flexps_spec *spec);

/* The width, rows and type under which a call moves the state. */
struct flexps_spec fps_state_shape(const struct flexps_spec *spec);

/* Refuses what no step could have left in the state of `count` rows. */
bool fps_check_state(const struct flexps_spec *spec, const void *state, size_t count,
                     GError **error);

/* From clients to the coordinator */

/* What one server has applied of the pushes of one sender (a client's handle), which come in
 * sequence. */
struct fps_receipt {
    uint64_t run, server, sender;
    uint64_t sequence; /* of the last push */
    GBytes *parts;     /* of that push: a bit for each, the lowest first */
    uint64_t taken;    /* the last push that a round has committed */
};

struct fps_table_query {
    char *name;
    uint64_t id; /* 0 for whichever table has the name */
    bool create;
    struct flexps_spec spec;
    uint64_t run, sender; /* that the caller has been using */
};

struct fps_table_description {
    uint64_t id, run, lease_ms;
    struct flexps_spec spec;
    FPS_LIST(struct fps_server_address) servers;
    /* If the query's run is over: which of the sender's pushes in that run the checkpoint
     * includes. */
    FPS_LIST(struct fps_receipt) receipts;
};

enum fps_awaited {
    FPS_AWAIT_NOTHING, /* the client only renews its lease */
    FPS_AWAIT_ALL,     /* until all clients have joined */
    FPS_AWAIT_CLOCK,
    FPS_AWAIT_BARRIER,
};

/* A client's whole state in its sync group, so that a coordinator that has lost the group can
 * rebuild it. */
struct fps_sync_request {
    char *name;
    uint64_t id, run, sender;
    uint64_t rank, clients;
    bool joined;               /* its wait for all to join has ended */
    uint64_t clocks, barriers; /* that it has passed */
    uint64_t awaits;           /* enum fps_awaited */
    FPS_LIST(uint64_t) pushes; /* in barrier mode, the sequences of this step's complete pushes */
    uint64_t wait_ms;
};

struct fps_sync_reply {
    bool passed;
    char *awaited;             /* if not: which clients it waits for, as text for users */
    uint64_t clocks, barriers; /* if so: the client's own, from now on */
    uint64_t slowest, clients;
};

/* From clients to any server */

/* Consecutive float32 values, as terms of gradient_codec.h times 2 to the power of `exponent`. */
struct fps_term_block {
    uint64_t cells;
    int64_t exponent;
    uint64_t encoding;
    GBytes *data; /* empty for zeros */
};

/* A pull, or one part of a push. A range lies in one shard. */
struct fps_rows_call {
    uint64_t run;
    uint64_t type, width, first, count;
    GBytes *keys;
    GBytes *values;
    FPS_LIST(struct fps_term_block) blocks; /* in place of values */

    uint64_t sender, sequence, part;
    bool assign;
    bool stage;     /* not applied until the push is committed, or in barrier mode its round */
    uint64_t clock; /* of its sender, in barrier mode */
    bool pull;      /* reply with the rows; not if it is staged */
    double learning_rate;
};

struct fps_rows_reply {
    GBytes *keys;
    GBytes *values;
};

/* Commits a staged push of this many parts, or aborts it if `parts` is 0. */
struct fps_push_commit {
    uint64_t run, sender, sequence, parts;
};

/* From the coordinator to the servers */

struct fps_portion_opening {
    uint64_t run;
    struct flexps_spec spec;
    uint64_t server, servers;
    uint64_t saved_rows; /* that will be loaded into all portions */
};

/* Shards are numbered so that server k of n holds k, k + n, k + 2n and so on. */
struct fps_shard_image {
    uint64_t run, shard;
    GBytes *data;
    bool resharded; /* it was saved from another number of servers */
};

struct fps_push_name {
    uint64_t sender, sequence;
};

/* Applies these staged pushes as one step, and drops the others from before `clock`. */
struct fps_round_end {
    uint64_t run, clock;
    FPS_LIST(struct fps_push_name) accepted;
};

/* Asks for a snapshot of a portion, or for its count of rows. */
struct fps_portion_snapshot_request {
    uint64_t run;
    uint64_t since;      /* the `epoch` of the last snapshot that was saved */
    bool refuse_clients; /* and refuse all clients from now on */
};

struct fps_portion_snapshot {
    uint64_t rows, epoch;
    FPS_LIST(uint64_t) changed; /* shards */
    FPS_LIST(struct fps_receipt) receipts;
};

extern const struct fps_wire_schema flexps_spec_schema, fps_receipt_schema, fps_table_query_schema,
    fps_table_description_schema, fps_sync_request_schema, fps_sync_reply_schema,
    fps_rows_call_schema, fps_rows_reply_schema, fps_push_commit_schema, fps_portion_opening_schema,
    fps_shard_image_schema, fps_round_end_schema, fps_portion_snapshot_request_schema,
    fps_portion_snapshot_schema;

static inline bool fps_receipt_has(const struct fps_receipt *receipt, uint64_t part)
{
    size_t size_bytes = 0;
    const uint8_t *bits =
        receipt->parts != NULL ? g_bytes_get_data(receipt->parts, &size_bytes) : NULL;
    return part / 8 < size_bytes && bits[part / 8] >> part % 8 & 1;
}
