/* Every message of the protocol, as a plain struct. docs/protocol.md tells the story.
 *
 * A request with `wait_ms` is a long poll: the server may hold it that long for
 * something to say. Every request may be sent twice without harm. */
#pragma once

#include "common/base/json.h"
#include "common/model/sharding.h"
#include "common/os/calibration.h"
#include "proto/rpc/keys.h"
#include "proto/wire/wire.h"

#define FPS_PROTOCOL_VERSION 1

/* A chunk of data, with room for what surrounds it. */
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
    struct fps_digest key; /* a member's, which proves it with a signature and not with `proof` */
    struct fps_signature signature;
};

struct fps_encrypted_token {
    struct fps_digest nonce;
    struct fps_digest key;
};

/* Workers and shard servers */

enum {
    FPS_MAX_WORKER_NAME_BYTES = 128,
    FPS_MAX_WORKER_THREADS = 4096,
    FPS_MAX_DATASETS = 256, /* of one worker */
};

struct fps_heartbeat_request {
    char *name;           /* of a shard server, its URL */
    uint64_t incarnation; /* random; tells a restarted daemon from its old self */
    uint64_t threads;
    uint64_t memory_bytes;
    uint64_t generation; /* of the last reply */
    uint64_t wait_ms;
    char *version, *cpu;
    char *datasets; /* the names of those that it holds, separated by spaces */
};

struct fps_heartbeat_reply {
    uint64_t id;         /* changes if the daemon was given up for dead */
    uint64_t generation; /* changes with `id` and `runs` */
    FPS_LIST(uint64_t) runs;
    struct fps_encrypted_token worker_token, user_token; /* for a shard server, under the admin's */
    uint64_t calibration_epoch; /* when this changes, the worker is to measure itself */
};

/* The gauge is unset while the worker times its link, with the padding or without. */
struct fps_calibration_report {
    struct fps_heartbeat_request worker;
    struct fps_calibration calibration;
    GBytes *padding;
};

struct fps_drain {
    char *name;
    bool undo;
};

/* A run is one go at a job. A job that must go back to a checkpoint gets a new one. */
struct fps_run_query {
    uint64_t run;
    uint64_t round; /* where the method concerns one */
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
    FPS_LIST(uint64_t) units;
    /* If units have state, one for each: the attempt that made the state to use, or 0. */
    FPS_LIST(uint64_t) states;
    FPS_LIST(uint64_t) exports; /* units whose new state must be pushed too */
    FPS_LIST(double) weights; /* under a cyclic code, one for each unit, to multiply its terms by */
    bool carries_over;        /* it may outlast its round, and takes the rows as it finds them */
    double work_fraction;     /* the part of its usual work that a slow site is to do; 0 for all */
    uint64_t accepted;        /* the worker's latest attempt that was accepted */
    GBytes *batch;            /* if the step is fed */
};

struct fps_report {
    uint64_t attempt;          /* 0: nothing to report */
    char *error;               /* fails the job unless empty */
    FPS_LIST(uint64_t) pushes; /* how many went to each of the run's servers */
    uint64_t passes;           /* more than 1 only for a probe; all times are sums over passes */
    double load_seconds, pull_seconds, compute_seconds, push_seconds;
    uint64_t loaded_bytes, pulled_bytes, pushed_bytes; /* loading is of inputs that were missing */
    double fetch_cpu_seconds;       /* spent on other units' inputs while these computed */
    FPS_LIST(double) cpu_seconds;   /* one for each unit that ran: the task's first so many */
    FPS_LIST(double) totals;        /* the app's number of them for each unit */
    FPS_LIST(double) stage_seconds; /* of that CPU time, by the stages of the plan */
    uint64_t cached_bytes;          /* the most features that it has held */
};

struct fps_task_request {
    uint64_t run, worker, wait_ms;
    struct fps_report report;
    char *unavailable; /* unless empty, why it can take no part for now */
};

/* What the coordinator wants of a worker, besides tasks. */
struct fps_prefetch_reply {
    FPS_LIST(uint64_t) units; /* to fetch */
    uint64_t cancelled;       /* the latest of its attempts that is no longer needed */
};

/* What a site tells of its data. */
struct fps_site_report {
    GBytes *profile;           /* while the plan awaits its sites */
    uint64_t records;          /* that it trains on; with a survey, any number but 0 */
    struct fps_digest content; /* of its files */
};

/* Says which inputs have arrived, and asks which to fetch next. */
struct fps_prefetch_request {
    uint64_t run, worker, wait_ms;
    FPS_LIST(uint64_t) loaded;
    uint64_t bytes; /* that came over the network, in `seconds` */
    double seconds;
    char *error;    /* fails the job unless empty */
    bool too_large; /* with an error: the job is too large for this worker, and may go on without it
                     */
    bool setup_failed;  /* with an error: it could not set the job up, which one under way can go on
                      without */
    char *metric_names; /* separated by spaces, where only workers know them */
    struct fps_digest plugin; /* of the file that its updates run, if any */
    uint64_t cancelled;       /* as in the last reply */
    struct fps_site_report site;
};

struct fps_range {
    uint64_t table, shard;
    GBytes *mask;  /* see fps_mask_test; may be NULL */
    uint64_t slot; /* only for shard.read */
};

struct fps_state_range {
    uint64_t unit, offset;
};

/* The reply is a parcel with as much as fits in a chunk, from the front. For each range it has one
 * piece, which starts at the shard's first cell and holds the grains that were picked. */
struct fps_pull {
    uint64_t run, round;
    bool any_round; /* for probes, which drop the rows, and for attempts that linger */
    FPS_LIST(struct fps_range) ranges;
    FPS_LIST(struct fps_state_range) states;
};

struct fps_push {
    uint64_t run, round, attempt;
    uint64_t sequence; /* from 0 within the attempt */
    struct fps_chunk_batch batch;
    bool any_round; /* the attempt lingers */
};

/* From the coordinator to the servers that hold a run's shards */

struct fps_shard_open_request {
    uint64_t run, round;
    GBytes *plan;            /* as stored */
    uint64_t index, servers; /* the receiver's place among the run's servers */
};

struct fps_accepted {
    uint64_t attempt;
    uint64_t pushes; /* to the receiver */
    double weight;   /* of its gradient; 0 stands for 1 */
    double size;     /* that its site claims, and has multiplied its gradient by */
};

struct fps_commit {
    uint64_t run, round;
    struct fps_step step;
    FPS_LIST(struct fps_accepted) accepted;
    double scale; /* of the weighted sum of gradients; 0 stands for 1 */
    /* Attempts from this one on may outlast the round, so what they have staged stays. 0 for none.
     */
    uint64_t first_carried_over;
    bool robust;           /* the gradients are combined by a rule, and `scale` is not used */
    uint64_t rule, faulty; /* enum fps_aggregate_rule */
};

/* What the optimizer measured, in each of the receiver's shards in turn. */
struct fps_commit_reply {
    FPS_LIST(double) optimizer_stats;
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
    bool verify; /* read each one, and remove it if it is damaged */
};

struct fps_ref {
    struct fps_digest key, digest;
};

struct fps_pin {
    bool undo;
};

struct fps_prune_request {
    char *before; /* remove the runs that ended before this time; empty for none */
    bool limited; /* and the oldest ones, until the store has at most `most_bytes` */
    uint64_t max_bytes;
    bool dry_run;
};

/* Jobs */

/* The files that one key of a job named. */
struct fps_input_record {
    char *key;                 /* such as "input.path" */
    struct fps_digest content; /* of their bytes */
    uint64_t size_bytes;
    struct fps_digest listing; /* an fps_archived_files in the store; unset if they were not kept */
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
    char *id; /* chosen by the client, so that a repeated submission is one job */
    char *owner;
    char *job;
    struct fps_digest plan;
    double prepare_seconds;
    FPS_LIST(struct fps_input_record) inputs;
    char *reproduces; /* the id of an earlier job, or empty */
    /* That job's choices from measured speed, to be made again: JSON, [[round, site, effort]]. */
    char *replay_log;
};

struct fps_server_address {
    char *url; /* empty for the coordinator */
};

struct fps_run_description {
    struct fps_submission submission;
    FPS_LIST(struct fps_server_address) servers;
    uint64_t retry_timeout_ms; /* with a shard server that cannot be reached */
};

struct fps_job_query {
    char *id;          /* an id, a unique prefix of one, or a name */
    uint64_t revision; /* hold the call while the record is at this revision */
    uint64_t wait_ms;
};

/* To and from a standing job, whose rounds wait to be fed. */
struct fps_stream_batch {
    char *id;       /* whole */
    uint64_t round; /* that the data is for; in a reply, the open one */
    GBytes *data;   /* a feed or a question; in a reply, a table or an answer */
    uint64_t table; /* that job.feed is to return once the round has been committed */
    uint64_t wait_ms;
    bool has_batch; /* in a reply: the open round has its feed */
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

/* Each that is not empty must match. Times are as in a summary's `submitted`. */
struct fps_job_filter {
    char *name, *app, *state, *since, *before;
};

/* Asks for the JSON lines that follow `after`. */
struct fps_page_query {
    char *job; /* a whole id; empty for all jobs */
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
    fps_prefetch_request_schema, fps_pull_schema, fps_chunk_batch_schema, fps_push_schema,
    fps_blob_chunk_schema, fps_blob_query_schema, fps_ref_schema, fps_submission_schema,
    fps_job_query_schema, fps_stream_batch_schema, fps_result_schema, fps_job_record_schema,
    fps_page_query_schema, fps_page_schema, fps_json_reply_schema, fps_notification_schema,
    fps_drain_schema, fps_step_schema, fps_shard_open_request_schema, fps_commit_schema,
    fps_commit_reply_schema, fps_prefetch_reply_schema, fps_run_description_schema, fps_pin_schema,
    fps_prune_request_schema, fps_import_schema, fps_archived_files_schema,
    fps_calibration_report_schema, fps_server_address_schema;

/* A plan as a blob, with a format version. */
GBytes *fps_plan_encode(const struct fps_plan *plan);

/* Fills the zeroed `plan` and checks it. Clear it whether or not this succeeded. */
bool fps_plan_decode(GBytes *blob, struct fps_plan *plan, GError **error);

/* Every blob that a plan names. Clear the result's list. */
struct fps_blob_query fps_plan_blobs(const struct fps_plan *plan);

/* The same for a listing of kept input. The caller sets no version. */
GBytes *fps_archived_files_encode(const struct fps_archived_files *kept);
bool fps_archived_files_decode(GBytes *blob, struct fps_archived_files *kept, GError **error);
struct fps_blob_query fps_archived_files_blobs(const struct fps_archived_files *kept);

/* The `inputs` of a summary. */
json_t *fps_inputs_json(const struct fps_submission *submission);
