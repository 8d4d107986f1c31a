/* The RPC messages, as plain structs. docs/protocol.md describes the protocol.
 *
 * A request with `wait_ms` is a long poll: the server may delay its reply that long, until it has
 * something to report. Every request but job.import is idempotent: it may be sent twice without
 * harm. */
#pragma once

#include "common/base/json.h"
#include "common/os/calibration.h"
#include "common/os/memory/memory_limits.h"
#include "proto/rpc/keys.h"
#include "proto/wire/encrypted.h"
#include "proto/wire/tables.h"

#define FPS_PROTOCOL_VERSION 2

/* The payload limit, plus ample space for the rest of the message. */
#define FPS_MAX_MESSAGE_BYTES (4 * FPS_MAX_PAYLOAD_BYTES)

/* A message is a header followed by a body. */
struct fps_request_header {
    uint64_t version;
    char *method;
    uint64_t deadline_ms; /* how long the caller will wait; 0 for no limit */
};

struct fps_reply_header {
    uint64_t status; /* enum fps_status */
    char *message;
};

/* Authentication */

struct fps_handshake {
    struct fps_digest nonce;
    struct fps_digest proof;
    struct fps_digest key; /* a federation member's, proved by `signature` instead of `proof` */
    struct fps_signature signature;
};

/* See proto/rpc/term.h. */
struct fps_signed_term {
    uint64_t number;
    struct fps_digest proof;
};

/* Workers and shard servers */

enum {
    FPS_MAX_WORKER_NAME_BYTES = 128,
    FPS_MAX_WORKER_THREADS = 4096,
    FPS_MAX_DATASETS = 256, /* of one worker */
};

/* What a server does for its shards. */
struct fps_server_load {
    uint64_t used_bytes;
    uint64_t bytes_per_second; /* that it has pulled and pushed, while at work on those */
    uint64_t client_bytes;     /* of those used, by named tables */
};

struct fps_heartbeat_request {
    char *name;
    uint64_t incarnation; /* random; differs each time the daemon starts */
    uint64_t threads;
    struct fps_memory_limits limits;
    uint64_t generation; /* of the last reply */
    uint64_t wait_ms;
    char *version, *cpu;
    char *datasets; /* the names of the worker's datasets, separated by spaces */
    char *url;      /* this and the rest: of a shard server */
    struct fps_server_load load;
    uint64_t users_revision; /* of the users that it has */
};

struct fps_heartbeat_reply {
    uint64_t id;         /* changes if the daemon was declared dead */
    uint64_t generation; /* changes with `id` and `runs` */
    FPS_LIST(uint64_t) runs;
    struct fps_encrypted users; /* an fps_users, for a shard server that has another revision */
    uint64_t calibration_epoch; /* when this changes, the worker must calibrate itself */
    uint64_t available_bytes;   /* of memory, for all its runs together */
    uint64_t store_epoch;       /* changes when blobs have been removed from the store */
};

/* `calibration` is unset in the calls, with or without `padding`, by which the worker times its
 * network link. */
struct fps_calibration_report {
    struct fps_heartbeat_request worker;
    struct fps_calibration calibration;
    GBytes *padding;
};

struct fps_drain {
    char *name;
    bool undo;
};

/* A run is one go at a job. A job that rolls back to a checkpoint gets a new run. */
struct fps_run_query {
    uint64_t run;
    uint64_t worker, wait_ms; /* for run.describe */
};

/* Rounds */

struct fps_task {
    uint64_t attempt; /* 0: nothing to do yet */
    uint64_t round;
    /* Replay these units, as last run, only to time them. Nothing is kept or pushed. */
    bool probe;
    struct fps_step step;
    /* Begin no unit after computing this long, and report those before it. 0 for no limit. */
    double budget_seconds;
    uint64_t versions[FPS_MAX_TABLES]; /* a table need not be pulled again until this changes */
    uint64_t map_version;              /* of the run's shard map */
    /* More sums than this are pushed only once task.reserve has granted it. 0 for no limit. */
    uint64_t free_push_bytes;
    FPS_LIST(uint64_t) units;
    /* If units have state, one for each: the attempt that made the state to use, or 0. */
    FPS_LIST(uint64_t) states;
    FPS_LIST(uint64_t) exports; /* units whose new state must be pushed too */
    FPS_LIST(double) weights; /* under a cyclic code, one for each unit, to multiply its terms by */
    bool carries_over;        /* it may outlast its round, and reads rows of any round */
    double owner_weight;      /* of the job's owner, by which the worker divides its time */
    double work_fraction;     /* how much of its usual work a slow site is to do; 0 for all */
    uint64_t accepted;        /* the worker's latest attempt that was accepted */
    GBytes *batch;            /* a stream's data, if the step takes a batch */
};

struct fps_report {
    uint64_t attempt; /* 0: nothing to report */
    char *error;      /* fails the job unless empty */
    uint64_t passes;  /* more than 1 only for a probe; all times are sums over passes */
    double load_seconds, pull_seconds, compute_seconds, push_seconds;
    double waited_seconds;                             /* for its turn to push */
    uint64_t loaded_bytes, pulled_bytes, pushed_bytes; /* loading is of inputs that were missing */
    double fetch_cpu_seconds;       /* spent on other units' inputs while these computed */
    FPS_LIST(double) cpu_seconds;   /* for each unit that ran; these are the task's first units */
    FPS_LIST(double) totals;        /* for each unit, as many as the app defines */
    FPS_LIST(double) stage_seconds; /* of that CPU time, by the stages of the plan */
    uint64_t cached_bytes;          /* peak size of the worker's cached features */
    char *blas; /* the version and kernels of the worker's BLAS, if the job has used it */
};

struct fps_task_request {
    uint64_t run, worker, wait_ms;
    struct fps_report report;
    char *unavailable; /* unless empty, why the worker cannot take part for now */
};

/* Which inputs a worker should prefetch, and which attempt it should cancel. */
struct fps_prefetch_reply {
    FPS_LIST(uint64_t) units; /* to fetch */
    uint64_t cancelled;       /* the worker's latest attempt that is no longer needed */
};

/* What a site reports about its data. */
struct fps_site_report {
    GBytes *profile;           /* while the plan awaits its sites */
    uint64_t records;          /* that it trains on; with a profile, any number but 0 */
    struct fps_digest content; /* of its files */
};

/* Says which inputs have arrived, and asks which to fetch next. */
struct fps_prefetch_request {
    uint64_t run, worker, wait_ms;
    FPS_LIST(uint64_t) loaded;
    uint64_t bytes; /* that came over the network, in `seconds` */
    double seconds;
    char *error; /* fails the job unless empty */
    /* With an error: the job is too large for this worker, and may go on without it. */
    bool too_large;
    /* With an error: the worker could not set the job up. A job that is under way can go on without
     * the worker. */
    bool setup_failed;
    char *metric_names;       /* separated by spaces, where only workers know them */
    struct fps_digest plugin; /* of the file that the worker's updates run, if any */
    uint64_t cancelled;       /* as in the last reply */
    struct fps_site_report site;
};

/* Asks for room on the servers for an attempt's sums. The reply sets `granted`. */
struct fps_reservation {
    uint64_t run, worker, attempt, bytes, wait_ms;
    bool granted;
};

/* The store */

struct fps_blob_chunk {
    struct fps_digest digest;
    uint64_t size_bytes; /* of the whole blob */
    uint64_t offset;
    GBytes *data;
    uint64_t upload; /* random; ties the chunks of one put together */
};

struct fps_blob_query {
    FPS_LIST(struct fps_digest) digests;
    bool verify; /* read each one, and set it aside if it is damaged */
};

struct fps_ref {
    struct fps_digest key, digest;
};

struct fps_verify_request {
    bool repair;
};

struct fps_pin {
    bool undo;
};

struct fps_prune_request {
    char *before; /* remove the runs that ended before this time; empty for none */
    bool limited; /* and the oldest ones, until the store has at most `max_bytes` */
    uint64_t max_bytes;
    bool dry_run;
    bool unfetched; /* also remove results that nobody has fetched */
    char *user; /* unless empty, only this owner's runs are removed, and count towards the size */
};

/* Jobs */

/* The files that one key of a job named. */
struct fps_input_record {
    char *key;                 /* such as "input.path" */
    struct fps_digest content; /* of their bytes */
    uint64_t size_bytes;
    struct fps_digest listing; /* an fps_archived_files in the store; unset if not archived */
};

struct fps_archived_file {
    char *name; /* without its folder */
    uint64_t packed_bytes;
    FPS_LIST(struct fps_digest) chunks; /* blobs of one zstd frame each */
};

struct fps_archived_files {
    uint64_t version;
    FPS_LIST(struct fps_archived_file) files;
};

struct fps_submission {
    char *id;    /* chosen by the client, so that a repeated submission is one job */
    char *owner; /* the server puts in who has called, and sets `is_owner_proved` */
    bool is_owner_proved;
    char *job;
    struct fps_digest plan;
    double prepare_seconds;
    FPS_LIST(struct fps_input_record) inputs;
    char *reproduces; /* the id of an earlier job, or empty */
    /* That job's speed-dependent choices, to be replayed. JSON: [[round, site, work fraction],
     * ...]. */
    char *replay_log;
    char *version; /* of the flexps that prepared the input; 0.1.0 gives none */
};

struct fps_run_description {
    struct fps_submission submission;
    uint64_t retry_timeout_ms; /* for a shard server that cannot be reached */
    uint64_t threads;          /* that the worker may use; 0 until it has been granted memory */
    uint64_t run_bytes, granted_bytes; /* without and with buffers for inputs and messages */
    uint64_t available_bytes;          /* as in a heartbeat's reply */
};

struct fps_job_query {
    char *id;          /* an id, a unique prefix of one, a name, or OWNER/NAME */
    uint64_t revision; /* wait while the record is at this revision */
    uint64_t wait_ms;
};

/* To and from a streaming job, each of whose rounds waits for a batch. */
struct fps_stream_batch {
    char *id;       /* a full id, not a prefix */
    uint64_t round; /* that the data is for; in a reply, the open one */
    GBytes *data;   /* a batch or a query; in a reply, a table or an answer */
    uint64_t table; /* that job.feed is to return once the round has been committed */
    uint64_t wait_ms;
    bool has_batch; /* in a reply: the open round has its batch */
};

struct fps_result {
    FPS_LIST(struct fps_digest) tables; /* in the plan's order; unset where not in the model */
};

struct fps_job_record {
    uint64_t revision;
    char *summary; /* JSON */
    struct fps_submission submission;
    struct fps_result result;
};

/* A job that ran on another server. Each part may be empty but for the submission's id. */
struct fps_import {
    struct fps_job_record record;
    bool ended;
    char *rounds, *events; /* JSON lines to append */
};

/* Each field that is not empty must match. Times are as in a summary's `submitted`. */
struct fps_job_filter {
    char *name, *app, *state, *since, *before;
};

/* Asks for the JSON lines that follow `after`. */
struct fps_page_query {
    char *job; /* a full id; empty for all jobs */
    uint64_t after;
    struct fps_job_filter filter; /* for job.list */
};

struct fps_page {
    uint64_t last; /* the `after` of the next query; `text` is empty at the end */
    char *text;
};

struct fps_json_reply {
    char *json;
};

/* Published: there are events up to this number. */
struct fps_notification {
    uint64_t last;
};

extern const struct fps_wire_schema fps_request_header_schema, fps_reply_header_schema,
    fps_handshake_schema, fps_heartbeat_request_schema, fps_heartbeat_reply_schema,
    fps_run_query_schema, fps_task_schema, fps_report_schema, fps_task_request_schema,
    fps_prefetch_request_schema, fps_reservation_schema, fps_blob_chunk_schema,
    fps_blob_query_schema, fps_ref_schema, fps_submission_schema, fps_job_query_schema,
    fps_stream_batch_schema, fps_result_schema, fps_job_record_schema, fps_page_query_schema,
    fps_page_schema, fps_json_reply_schema, fps_notification_schema, fps_drain_schema,
    fps_prefetch_reply_schema, fps_run_description_schema, fps_pin_schema, fps_prune_request_schema,
    fps_import_schema, fps_archived_files_schema, fps_calibration_report_schema,
    fps_signed_term_schema, fps_verify_request_schema;

/* A plan as a blob, with a format version. */
GBytes *fps_plan_encode(const struct fps_plan *plan);

/* Fills the zeroed `plan` and checks it. Clear it whether or not this succeeded. */
bool fps_plan_decode(GBytes *blob, struct fps_plan *plan, GError **error);

/* Every blob that a plan names. Clear the result's list. */
struct fps_blob_query fps_plan_blobs(const struct fps_plan *plan);

/* The same three for the listing of an input archive. The caller sets no version. */
GBytes *fps_archived_files_encode(const struct fps_archived_files *archive);
bool fps_archived_files_decode(GBytes *blob, struct fps_archived_files *archive, GError **error);
struct fps_blob_query fps_archived_files_blobs(const struct fps_archived_files *archive);

/* The `inputs` of a summary. */
json_t *fps_inputs_json(const struct fps_submission *submission);
