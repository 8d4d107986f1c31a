#include "proto/federation/messages.h"

G_STATIC_ASSERT(sizeof(struct fps_signed_msg) == 200 && sizeof(struct fps_model_node) == 144);

/* clang-format off */
FPS_WIRE_SCHEMA(fps_inline_blob,
    FPS_FIELD("data", fps_inline_blob, data, BYTES));

FPS_WIRE_SCHEMA(fps_block,
    FPS_FIELD("height", fps_block, height, UINT),
    FPS_FIELD("parent", fps_block, parent, PLAIN),
    FPS_FIELD("agenda", fps_block, phase, UINT),
    FPS_PACKED("seals", fps_block, msgs),
    FPS_NESTED("subjects", fps_block, subjects, LIST, fps_inline_blob),
    FPS_PACKED("nodes", fps_block, nodes),
    FPS_FIELD("head", fps_block, head, PLAIN),
    FPS_PACKED("fixtures", fps_block, artifacts),
    FPS_FIELD("next", fps_block, next, UINT),
    FPS_FIELD("cells", fps_block, cells, UINT),
    FPS_FIELD("slots", fps_block, slots, UINT),
    FPS_FIELD("stop_reason", fps_block, stop_reason, TEXT),
    FPS_FIELD("error", fps_block, error, TEXT),
    FPS_FIELD("rounds", fps_block, rounds, UINT),
    FPS_FIELD("iterations", fps_block, iterations, UINT),
    FPS_NESTED("step", fps_block, step, STRUCT, fps_step),
    FPS_FIELD("metrics", fps_block, metrics, PLAIN),
    FPS_PACKED("notes", fps_block, app_state),
    FPS_FIELD("totals", fps_block, totals, PLAIN));

FPS_WIRE_SCHEMA(fps_committed_block,
    FPS_FIELD("decision", fps_committed_block, block, BYTES),
    FPS_PACKED("precommits", fps_committed_block, precommits),
    FPS_FIELD("unix_seconds", fps_committed_block, unix_seconds, REAL));

FPS_WIRE_SCHEMA(fps_job_spec,
    FPS_FIELD("version", fps_job_spec, version, UINT),
    FPS_FIELD("members", fps_job_spec, members, TEXT),
    FPS_FIELD("job", fps_job_spec, job, TEXT),
    FPS_FIELD("plan", fps_job_spec, plan, BYTES),
    FPS_NESTED("attachments", fps_job_spec, artifacts, LIST, fps_inline_blob),
    FPS_PACKED("sites", fps_job_spec, sites),
    FPS_FIELD("faulty", fps_job_spec, faulty, UINT),
    FPS_FIELD("keep", fps_job_spec, keep, UINT),
    FPS_FIELD("submitted", fps_job_spec, submitted, TEXT),
    FPS_FIELD("nonce", fps_job_spec, nonce, PLAIN));

static FPS_WIRE_SCHEMA(fps_job_entry,
    FPS_FIELD("job", fps_job_entry, job, PLAIN),
    FPS_FIELD("is_over", fps_job_entry, is_over, BOOL));

FPS_WIRE_SCHEMA(fps_job_list,
    FPS_FIELD("revision", fps_job_list, revision, UINT),
    FPS_NESTED("jobs", fps_job_list, jobs, LIST, fps_job_entry),
    FPS_FIELD("wait_ms", fps_job_list, wait_ms, UINT));

FPS_WIRE_SCHEMA(fps_statement_chunk,
    FPS_FIELD("seal", fps_statement_chunk, msg, PLAIN),
    FPS_FIELD("size_bytes", fps_statement_chunk, size_bytes, UINT),
    FPS_FIELD("offset", fps_statement_chunk, offset, UINT),
    FPS_ZERO_COPY("data", fps_statement_chunk, data));

FPS_WIRE_SCHEMA(fps_blob_request,
    FPS_FIELD("job", fps_blob_request, job, PLAIN),
    FPS_FIELD("digest", fps_blob_request, digest, PLAIN),
    FPS_FIELD("offset", fps_blob_request, offset, UINT));

FPS_WIRE_SCHEMA(fps_follow_request,
    FPS_FIELD("job", fps_follow_request, job, PLAIN),
    FPS_FIELD("height", fps_follow_request, height, UINT),
    FPS_FIELD("sitting", fps_follow_request, instance, UINT),
    FPS_FIELD("cursor", fps_follow_request, cursor, UINT),
    FPS_FIELD("wait_ms", fps_follow_request, wait_ms, UINT));

FPS_WIRE_SCHEMA(fps_follow_reply,
    FPS_NESTED("rulings", fps_follow_reply, blocks, LIST, fps_inline_blob),
    FPS_FIELD("height", fps_follow_reply, height, UINT),
    FPS_FIELD("has_yours", fps_follow_reply, has_yours, BOOL),
    FPS_FIELD("answered", fps_follow_reply, answered, UINT),
    FPS_FIELD("present", fps_follow_reply, present, UINT),
    FPS_PACKED("seals", fps_follow_reply, msgs),
    FPS_NESTED("proposed", fps_follow_reply, proposed, LIST, fps_inline_blob),
    FPS_FIELD("sitting", fps_follow_reply, instance, UINT),
    FPS_FIELD("cursor", fps_follow_reply, cursor, UINT));
/* clang-format on */
