/* Federation messages: what members sign, store and send. docs/byzantine.md has the design.
 *
 * A job is a chain of blocks. Each block closes one phase with the sites' statements, and names the
 * phase that comes next. A statement is a signed message with its subject, the blob that it signs.
 *
 *     profile ──▶ updates ──▶ vote ──▶ score
 *                    ▲──────────┘                */
#pragma once

#include "proto/wire/messages.h"

/* These are signed and stored, so no number or layout ever changes. */

enum fps_signed_msg_kind {
    FPS_MSG_JOB = 1, /* by a submitter */
    FPS_MSG_CANCEL = 2,
    FPS_MSG_ANSWER = 3,     /* by a site */
    FPS_MSG_SITE_ERROR = 4, /* the site has no answer; the subject is a text that says why */
    FPS_MSG_PROPOSAL = 5,   /* by a replica; the subject is a block, or unset for none */
    FPS_MSG_PREVOTE = 6,
    FPS_MSG_PRECOMMIT = 7,
};

/* A member's signature on a blob's digest, at one height of one job. The struct is signed as it
 * lies in memory. */
struct fps_signed_msg {
    uint64_t kind;
    uint64_t signer;
    uint64_t height;       /* of the block that it is for, from 1 */
    uint64_t round;        /* for a site, of training; for a replica, of consensus on this height */
    uint64_t valid_round;  /* of a proposal: 1 + the round in which a quorum prevoted it, or 0 */
    struct fps_digest job; /* the digest of the signed job */
    struct fps_digest parent; /* of the previous block, which names the head; at first `job` */
    struct fps_digest subject;
    struct fps_signature signature;
};

typedef FPS_LIST(struct fps_signed_msg) fps_signed_msgs;

enum fps_phase {
    FPS_PHASE_PROFILE = 0, /* an answer describes the site's data */
    FPS_PHASE_UPDATES = 1, /* an answer is FPS_MAX_TOTALS doubles, then a float for each cell */
    FPS_PHASE_VOTE = 2,    /* an answer is the start of a struct fps_ballot */
    FPS_PHASE_SCORE = 3,   /* an answer is FPS_MAX_TOTALS doubles */
    FPS_PHASE_CANCEL = 4,  /* may take the place of any other */
    FPS_PHASE_ENDED = 5,   /* the job is over */
};

enum {
    FPS_MAX_CANDIDATES = 8, /* the head included */
    FPS_MAX_SITE_ERROR_BYTES = 512,
    FPS_MAX_PROFILE_BYTES = 16 << 20,
    FPS_MAX_BLOCK_BYTES = 1 << 20,
    FPS_MAX_SIGNED_JOB_BYTES = 12 << 20,
    FPS_MAX_KEPT_HEADS = 1000,
    FPS_BLOCK_METRICS = 4,
};

struct fps_ballot {
    struct fps_digest rollback_to;     /* an ancestor to roll back to, or unset */
    double losses[FPS_MAX_CANDIDATES]; /* on held-out records: of the head, then of each new node */
};

/* A model in the tree. Its id is the digest of this struct. */
struct fps_model_node {
    struct fps_digest parent;  /* the root has the job's digest */
    struct fps_digest updates; /* of the signed messages that it was made from, concatenated */
    struct fps_digest weights;
    struct fps_digest slots; /* the optimizer's, one after the other; unset while they are zeros */
    uint64_t round;          /* 0 for the root */
    uint64_t rule;           /* enum fps_aggregate_rule */
};

struct fps_inline_blob {
    GBytes *data;
};

typedef FPS_LIST(struct fps_inline_blob) fps_inline_blobs;

struct fps_block {
    uint64_t height;
    struct fps_digest parent;
    uint64_t phase;       /* that it closes */
    fps_signed_msgs msgs; /* by signer */
    /* For each message, its subject if that is a ballot or a site error, and otherwise empty. */
    fps_inline_blobs subjects;
    FPS_LIST(struct fps_model_node) nodes; /* new ones */
    struct fps_digest head;
    FPS_LIST(struct fps_digest) artifacts; /* in the profile phase: the plan, then its artifacts */

    uint64_t next; /* enum fps_phase */
    uint64_t cells, slots;
    char *stop_reason, *error; /* one of them, if the job is over and was not cancelled */
    /* The state of the app's driver. `app_state` leaves out trailing zeros. */
    uint64_t rounds, iterations;
    struct fps_step step;
    double metrics[FPS_BLOCK_METRICS];
    FPS_LIST(double) app_state;
    double totals[FPS_MAX_TOTALS]; /* of the updates, until the vote */
};

/* A block with its quorum certificate. */
struct fps_committed_block {
    GBytes *block;
    fps_signed_msgs precommits;
    double unix_seconds; /* when one replica saw it committed; not covered by consensus */
};

/* What a submitter asks for. A signed job is the submitter's fps_signed_msg, then this. */
struct fps_job_spec {
    uint64_t version;
    char *members; /* JSON */
    char *job;
    GBytes *plan;
    fps_inline_blobs artifacts;
    FPS_LIST(uint64_t) sites; /* that take part, in ascending order */
    uint64_t faulty, keep;
    char *submitted;
    struct fps_digest nonce;
};

/* The calls */

struct fps_job_entry {
    struct fps_digest job;
    bool is_over;
};

struct fps_job_list {
    uint64_t revision;
    FPS_LIST(struct fps_job_entry) jobs;
    uint64_t wait_ms; /* how long to wait while the list is at this revision */
};

/* A signed message, with a chunk of its subject. */
struct fps_statement_chunk {
    struct fps_signed_msg msg;
    uint64_t size_bytes, offset;
    GBytes *data;
};

struct fps_blob_request {
    struct fps_digest job, digest;
    uint64_t offset;
};

struct fps_follow_request {
    struct fps_digest job;
    uint64_t height;           /* the first that the caller has no block for */
    uint64_t instance, cursor; /* as in the last reply; only replicas set them */
    uint64_t wait_ms;
};

struct fps_follow_reply {
    fps_inline_blobs blocks;    /* committed blocks, from the request's height on */
    uint64_t height;            /* that is open at the replica */
    bool has_yours;             /* it has the caller's statement for that height */
    uint64_t answered, present; /* sites */
    /* For a replica at the same height: the signed messages that have arrived since its cursor, and
     * the blocks that they propose. A cursor is valid only within its consensus instance. */
    fps_signed_msgs msgs;
    fps_inline_blobs proposed;
    uint64_t instance, cursor;
};

extern const struct fps_wire_schema fps_inline_blob_schema, fps_block_schema,
    fps_committed_block_schema, fps_job_spec_schema, fps_job_list_schema,
    fps_statement_chunk_schema, fps_blob_request_schema, fps_follow_request_schema,
    fps_follow_reply_schema;
