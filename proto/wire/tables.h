/* The messages of the table service, which holds the tables of jobs and of clients alike.
 *
 * A *run* is the time that a job or a client's table spends on the servers without going back to a
 * checkpoint. Its *round* counts its commits. Whatever changes while round r is open, or at its
 * commit, has the *version* r + 1. Every request starts with its run. */
#pragma once

#include "common/model/chunk.h"
#include "proto/library/include/flexps.h"
#include "proto/wire/wire.h"

struct fps_server_address {
    char *url; /* empty for the coordinator */
};

struct fps_shard_map {
    uint64_t version;
    FPS_LIST(struct fps_server_address) servers;
    GBytes *owners; /* for each shard of each table, a byte: the index of its server */
};

/* From workers and clients */

struct fps_pull {
    uint64_t run, round;
    bool any_round; /* for probes and attempts that carry over; always so for a client */
    struct fps_chunks chunks;
};

/* A pull gets as many chunks as fit in the payload limit, from the front of its request. */
struct fps_rows_reply {
    uint64_t round; /* the open one */
    struct fps_chunks chunks;
    uint64_t version; /* of the latest change to the shards that were pulled */
};

enum fps_push_mode {
    FPS_APPLY_NOW,    /* the message has all that the push brings to each of its shards */
    FPS_AWAIT_SENDER, /* until table.apply */
    FPS_AWAIT_ROUND,  /* until a commit accepts it */
    /* Only the name is left of these: */
    FPS_FOLDED,
    FPS_EXPIRED,
};

struct fps_push_head {
    uint64_t sender;   /* a client's handle, or a worker's attempt */
    uint64_t sequence; /* a client's pushes count from 1 */
    uint64_t mode;     /* enum fps_push_mode */
    bool assign;
    double learning_rate;
};

struct fps_push {
    uint64_t run, round;
    bool any_round;
    struct fps_chunks chunks;
    struct fps_push_head head;
    bool pull; /* reply with the rows, once it has been applied */
};

/* Applies a client's staged push, or withdraws it. */
struct fps_apply {
    uint64_t run, map_version, sender, sequence;
    bool withdraw;
};

/* Asks for a snapshot from the chunk `index` of `shard` on, and lets the shards before that go. */
struct fps_read {
    uint64_t run, snapshot, shard, index;
};

#define FPS_END_OF_SNAPSHOT UINT64_MAX /* as a shard; reading from there releases the snapshot */

/* One chunk of a staged push. */
struct fps_slice {
    struct fps_push_head head;
    struct fps_chunk chunk;

    /* Not sent: */
    uint64_t reserved_rows;
    bool is_counted; /* it reserves only for keys that are new */
    bool is_taken;   /* by the commit or fold under way */
    unsigned idle_seconds;
};

/* Part of a snapshot, as it is read, stored and loaded. */
struct fps_image {
    uint64_t run, sequence; /* of a load; a repeated or earlier one is ignored */
    struct fps_chunks chunks;
    FPS_LIST(struct fps_slice) staged;
    uint64_t next_shard, next_index; /* of a read */
};

/* From the coordinator */

enum fps_shard_role {
    FPS_SHARD_ABSENT,
    FPS_SHARD_SERVED,
    FPS_SHARD_PAUSED,   /* callers are told that it has moved */
    FPS_SHARD_INCOMING, /* likewise, and it starts anew */
};

/* Tells a server which shards of a run it holds. */
struct fps_open {
    uint64_t run, sequence; /* a repeated or earlier request is ignored */
    uint64_t round;
    uint64_t map_version; /* the least that says where this server's shards are */
    GBytes *roles;        /* a byte for each shard */
    GBytes *plan;         /* of a job, as stored */
    bool has_states;
    bool is_update;     /* the server must have all but the incoming shards already */
    char *name, *owner; /* or else of a client's table */
    struct flexps_spec spec;
    uint64_t quota_bytes;  /* to which its owner's quota lets it grow; 0 for no limit */
    uint64_t memory_bytes; /* that a job has reserved for all its shards */
};

struct fps_accepted {
    uint64_t sender, sequence;
    double weight; /* of its gradient; 0 stands for 1 */
    double size;   /* the size that a site claims, and has multiplied its gradient by */
};

/* Applies the accepted pushes as one step, in their order, and opens the next round. */
struct fps_commit {
    uint64_t run, round;
    struct fps_step step;
    FPS_LIST(struct fps_accepted) accepted;
    double scale; /* of the weighted sum of gradients; 0 stands for 1 */
    /* Other pushes that await a round are dropped, except those of these senders. */
    FPS_LIST(uint64_t) kept;
    bool keeps_all;
    bool folds;            /* only add the accepted pushes up, to free their memory */
    bool robust;           /* the gradients are aggregated by `rule`, and `scale` is not used */
    uint64_t rule, faulty; /* enum fps_aggregate_rule */
};

/* Optimizer stats, for each of the receiver's shards in turn. */
struct fps_commit_reply {
    FPS_LIST(double) optimizer_stats;
};

struct fps_snapshot_request {
    uint64_t run;
    uint64_t id;    /* 0 takes none, and only counts */
    GBytes *shards; /* a byte for each, which is 0 unless the snapshot is to have it */
    uint64_t since; /* it has the changes from this version on; 0 for everything */
    uint64_t content;
};

enum fps_snapshot_content {
    FPS_SNAPSHOT_STORED, /* rows and receipts, of the shards that have ever changed */
    FPS_SNAPSHOT_STAGED, /* and staged pushes too */
    FPS_SNAPSHOT_ROWS,   /* just the rows, of all shards */
    FPS_SNAPSHOT_KEYS,
};

struct fps_snapshot_reply {
    uint64_t rows;
    uint64_t changed; /* shards, since that version */
    uint64_t partial; /* shards that it does not have whole */
};

extern const struct fps_wire_schema fps_server_address_schema, fps_shard_map_schema,
    fps_step_schema, flexps_spec_schema, fps_pull_schema, fps_rows_reply_schema, fps_push_schema,
    fps_apply_schema, fps_read_schema, fps_image_schema, fps_open_schema, fps_commit_schema,
    fps_commit_reply_schema, fps_snapshot_request_schema, fps_snapshot_reply_schema;
