#include "proto/federation/messages.h"

G_STATIC_ASSERT(sizeof(struct fps_seal) == 200 && sizeof(struct fps_model_node) == 144);

/* clang-format off */
FPS_SCHEMA(fps_enclosure,
    FPS_FIELD(fps_enclosure, data, BYTES));

FPS_SCHEMA(fps_decision,
    FPS_FIELD(fps_decision, height, UINT),
    FPS_FIELD(fps_decision, parent, PLAIN),
    FPS_FIELD(fps_decision, agenda, UINT),
    FPS_PACKED(fps_decision, seals),
    FPS_NESTED(fps_decision, subjects, LIST, fps_enclosure),
    FPS_PACKED(fps_decision, nodes),
    FPS_FIELD(fps_decision, head, PLAIN),
    FPS_PACKED(fps_decision, fixtures),
    FPS_FIELD(fps_decision, next, UINT),
    FPS_FIELD(fps_decision, cells, UINT),
    FPS_FIELD(fps_decision, slots, UINT),
    FPS_FIELD(fps_decision, stop_reason, TEXT),
    FPS_FIELD(fps_decision, error, TEXT),
    FPS_FIELD(fps_decision, rounds, UINT),
    FPS_FIELD(fps_decision, iterations, UINT),
    FPS_NESTED(fps_decision, step, STRUCT, fps_step),
    FPS_FIELD(fps_decision, metrics, PLAIN),
    FPS_PACKED(fps_decision, notes),
    FPS_FIELD(fps_decision, totals, PLAIN));

FPS_SCHEMA(fps_ruling,
    FPS_FIELD(fps_ruling, decision, BYTES),
    FPS_PACKED(fps_ruling, precommits),
    FPS_FIELD(fps_ruling, unix_seconds, REAL));

FPS_SCHEMA(fps_mandate,
    FPS_FIELD(fps_mandate, version, UINT),
    FPS_FIELD(fps_mandate, members, TEXT),
    FPS_FIELD(fps_mandate, job, TEXT),
    FPS_FIELD(fps_mandate, plan, BYTES),
    FPS_NESTED(fps_mandate, attachments, LIST, fps_enclosure),
    FPS_PACKED(fps_mandate, sites),
    FPS_FIELD(fps_mandate, faulty, UINT),
    FPS_FIELD(fps_mandate, keep, UINT),
    FPS_FIELD(fps_mandate, submitted, TEXT),
    FPS_FIELD(fps_mandate, nonce, PLAIN));

static FPS_SCHEMA(fps_job_notice,
    FPS_FIELD(fps_job_notice, job, PLAIN),
    FPS_FIELD(fps_job_notice, is_over, BOOL));

FPS_SCHEMA(fps_job_notices,
    FPS_FIELD(fps_job_notices, revision, UINT),
    FPS_NESTED(fps_job_notices, jobs, LIST, fps_job_notice),
    FPS_FIELD(fps_job_notices, wait_ms, UINT));

FPS_SCHEMA(fps_saying,
    FPS_FIELD(fps_saying, seal, PLAIN),
    FPS_FIELD(fps_saying, size_bytes, UINT),
    FPS_FIELD(fps_saying, offset, UINT),
    FPS_LENT(fps_saying, data));

FPS_SCHEMA(fps_blob_request,
    FPS_FIELD(fps_blob_request, job, PLAIN),
    FPS_FIELD(fps_blob_request, digest, PLAIN),
    FPS_FIELD(fps_blob_request, offset, UINT));

FPS_SCHEMA(fps_inquiry,
    FPS_FIELD(fps_inquiry, job, PLAIN),
    FPS_FIELD(fps_inquiry, height, UINT),
    FPS_FIELD(fps_inquiry, sitting, UINT),
    FPS_FIELD(fps_inquiry, cursor, UINT),
    FPS_FIELD(fps_inquiry, wait_ms, UINT));

FPS_SCHEMA(fps_tidings,
    FPS_NESTED(fps_tidings, rulings, LIST, fps_enclosure),
    FPS_FIELD(fps_tidings, height, UINT),
    FPS_FIELD(fps_tidings, has_yours, BOOL),
    FPS_FIELD(fps_tidings, answered, UINT),
    FPS_FIELD(fps_tidings, present, UINT),
    FPS_PACKED(fps_tidings, seals),
    FPS_NESTED(fps_tidings, proposed, LIST, fps_enclosure),
    FPS_FIELD(fps_tidings, sitting, UINT),
    FPS_FIELD(fps_tidings, cursor, UINT));
/* clang-format on */
