/* Named tables, the tables that belong to clients and outlast jobs: their specs, and the messages
 * by which clients find them and keep in step. Their rows travel as in tables.h. */
#pragma once

#include "common/base/random.h"
#include "proto/wire/messages.h"

enum {
    FPS_MAX_TABLE_NAME_BYTES = 128,
    FPS_MAX_NAMED_TABLES = 1024,
    FPS_MAX_WIDTH = 1 << 16,
    FPS_MAX_CLIENTS = 4096,           /* in a group */
    FPS_CLIENT_SHARD_BYTES = 1 << 20, /* of a dense table's values, at most */
    FPS_DEFAULT_CHECKPOINT_SECONDS = 60,
};

static inline uint64_t fps_default_memory_bytes(uint64_t servers_memory_bytes)
{
    return servers_memory_bytes / 4;
}

/* For all named tables together. */
static inline uint64_t fps_max_client_bytes(uint64_t servers_memory_bytes)
{
    return servers_memory_bytes / 4 * 3;
}

/* The memory that named tables of this size take, with their spare capacity and their messages. */
static inline uint64_t fps_client_memory_bytes(uint64_t client_bytes)
{
    return client_bytes / 3 * 4;
}

/* table_spec.c */

/* Refuses a name that is unsafe as a folder name or a command-line argument. */
bool fps_check_table_name(const char *name, GError **error);

/* The same for NAME or OWNER/NAME. */
bool fps_check_table_reference(const char *reference, GError **error);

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
    return type == FLEXPS_FLOAT32 ? 4 : 8;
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

/* `name` must outlive the result. */
void fps_shardings_of_spec(struct fps_shardings *shardings, const struct flexps_spec *spec,
                           const char *name);

/* What a row counts towards its table's limit. */
size_t fps_row_cost_bytes(const struct fps_sharding *sharding);

/* table_state.c. A row's optimizer state is each of its slots, which are as wide as the row, and
 * then perhaps a uint32 count of steps. */

size_t fps_slot_count(const struct flexps_spec *spec);
bool fps_has_step_count(const struct flexps_spec *spec);
size_t fps_state_bytes(const struct flexps_spec *spec);

/* Refuses what no step could have left in the state of `count` rows. */
bool fps_check_state(const struct flexps_spec *spec, const void *state, size_t count,
                     GError **error);

/* From clients to the coordinator */

struct fps_table_query {
    char *name;  /* or OWNER/NAME */
    uint64_t id; /* 0 for whichever table has the name */
    bool create;
    struct flexps_spec spec;
    uint64_t run;     /* that the caller has been using */
    uint64_t version; /* the latest that it has pushed or pulled */
    bool keys_only;   /* of a snapshot */

    /* Not sent: */
    bool only_checks_spec; /* `create` makes no table */
    bool only_reads;       /* so what it has seen is no news, and losses are not told just to it */
};

struct fps_table_description {
    uint64_t id, run, lease_ms;
    struct flexps_spec spec;
    struct fps_shard_map map;
    uint64_t saved_version;  /* if the query's run is over: the last version that was kept of it */
    uint64_t snapshot, rows; /* its id and size, for tables.snapshot */
    char *losses; /* unless empty, this call has opened a damaged checkpoint, which lacked these */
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
    uint64_t process; /* the same for all tables of one process */
    uint64_t rank, clients;
    bool joined;               /* its wait for all to join has ended */
    uint64_t clocks, barriers; /* that it has passed */
    uint64_t awaits;           /* enum fps_awaited */
    FPS_LIST(uint64_t) pushes; /* in barrier mode, the sequences of this step's complete pushes */
    bool rolled_back;          /* the table has lost steps that the client has passed */
    uint64_t wait_ms;
};

struct fps_sync_reply {
    bool passed;
    char *awaited;             /* if not: which clients it waits for, as text for users */
    uint64_t clocks, barriers; /* if so: the client's own, from now on */
    uint64_t slowest, clients;
    uint64_t version; /* of the last step, in barrier mode */
    bool rolled_back; /* it was the first after some were lost */
};

extern const struct fps_wire_schema fps_table_query_schema, fps_table_description_schema,
    fps_sync_request_schema, fps_sync_reply_schema;
