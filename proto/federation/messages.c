#include "proto/federation/messages.h"

G_STATIC_ASSERT(sizeof(struct fps_seal) == 200 && sizeof(struct fps_model_node) == 144);

/* clang-format off */
FPS_SCHEMA(fps_enclosure,
    FPS_FIELD("data", fps_enclosure, data, BYTES));

FPS_SCHEMA(fps_decision,
    FPS_FIELD("height", fps_decision, height, UINT),
    FPS_FIELD("parent", fps_decision, parent, PLAIN),
    FPS_FIELD("agenda", fps_decision, agenda, UINT),
    FPS_PACKED("seals", fps_decision, seals),
    FPS_NESTED("subjects", fps_decision, subjects, LIST, fps_enclosure),
    FPS_PACKED("nodes", fps_decision, nodes),
    FPS_FIELD("head", fps_decision, head, PLAIN),
    FPS_PACKED("fixtures", fps_decision, fixtures),
    FPS_FIELD("next", fps_decision, next, UINT),
    FPS_FIELD("cells", fps_decision, cells, UINT),
    FPS_FIELD("slots", fps_decision, slots, UINT),
    FPS_FIELD("stop_reason", fps_decision, stop_reason, TEXT),
    FPS_FIELD("error", fps_decision, error, TEXT),
    FPS_FIELD("rounds", fps_decision, rounds, UINT),
    FPS_FIELD("iterations", fps_decision, iterations, UINT),
    FPS_NESTED("step", fps_decision, step, STRUCT, fps_step),
    FPS_FIELD("metrics", fps_decision, metrics, PLAIN),
    FPS_PACKED("notes", fps_decision, notes),
    FPS_FIELD("totals", fps_decision, totals, PLAIN));

FPS_SCHEMA(fps_ruling,
    FPS_FIELD("decision", fps_ruling, decision, BYTES),
    FPS_PACKED("precommits", fps_ruling, precommits),
    FPS_FIELD("unix_seconds", fps_ruling, unix_seconds, REAL));

FPS_SCHEMA(fps_mandate,
    FPS_FIELD("version", fps_mandate, version, UINT),
    FPS_FIELD("members", fps_mandate, members, TEXT),
    FPS_FIELD("job", fps_mandate, job, TEXT),
    FPS_FIELD("plan", fps_mandate, plan, BYTES),
    FPS_NESTED("attachments", fps_mandate, attachments, LIST, fps_enclosure),
    FPS_PACKED("sites", fps_mandate, sites),
    FPS_FIELD("faulty", fps_mandate, faulty, UINT),
    FPS_FIELD("keep", fps_mandate, keep, UINT),
    FPS_FIELD("submitted", fps_mandate, submitted, TEXT),
    FPS_FIELD("nonce", fps_mandate, nonce, PLAIN));

static FPS_SCHEMA(fps_job_notice,
    FPS_FIELD("job", fps_job_notice, job, PLAIN),
    FPS_FIELD("is_over", fps_job_notice, is_over, BOOL));

FPS_SCHEMA(fps_job_notices,
    FPS_FIELD("revision", fps_job_notices, revision, UINT),
    FPS_NESTED("jobs", fps_job_notices, jobs, LIST, fps_job_notice),
    FPS_FIELD("wait_ms", fps_job_notices, wait_ms, UINT));

FPS_SCHEMA(fps_saying,
    FPS_FIELD("seal", fps_saying, seal, PLAIN),
    FPS_FIELD("size_bytes", fps_saying, size_bytes, UINT),
    FPS_FIELD("offset", fps_saying, offset, UINT),
    FPS_LENT("data", fps_saying, data));

FPS_SCHEMA(fps_blob_request,
    FPS_FIELD("job", fps_blob_request, job, PLAIN),
    FPS_FIELD("digest", fps_blob_request, digest, PLAIN),
    FPS_FIELD("offset", fps_blob_request, offset, UINT));

FPS_SCHEMA(fps_inquiry,
    FPS_FIELD("job", fps_inquiry, job, PLAIN),
    FPS_FIELD("height", fps_inquiry, height, UINT),
    FPS_FIELD("sitting", fps_inquiry, sitting, UINT),
    FPS_FIELD("cursor", fps_inquiry, cursor, UINT),
    FPS_FIELD("wait_ms", fps_inquiry, wait_ms, UINT));

FPS_SCHEMA(fps_tidings,
    FPS_NESTED("rulings", fps_tidings, rulings, LIST, fps_enclosure),
    FPS_FIELD("height", fps_tidings, height, UINT),
    FPS_FIELD("has_yours", fps_tidings, has_yours, BOOL),
    FPS_FIELD("answered", fps_tidings, answered, UINT),
    FPS_FIELD("present", fps_tidings, present, UINT),
    FPS_PACKED("seals", fps_tidings, seals),
    FPS_NESTED("proposed", fps_tidings, proposed, LIST, fps_enclosure),
    FPS_FIELD("sitting", fps_tidings, sitting, UINT),
    FPS_FIELD("cursor", fps_tidings, cursor, UINT));
/* clang-format on */
