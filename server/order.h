/* An order: a submitted job, parsed and checked. It never changes, so lanes share it. */
#pragma once

#include "apps/job.h"
#include "common/store.h"
#include "proto/messages.h"

typedef struct fps_order {
    struct fps_submission submission;
    fps_job *job;
    struct fps_plan plan;
    char *submitted_at;
    int64_t received_us;
    bool resumed; /* from an earlier server */
} fps_order;

/* Takes the contents of `submission`, and reads its plan from the store.
 * `submitted_at` is NULL for a new job. */
fps_order *fps_order_new(const fps_store *store, struct fps_submission *submission,
                         const char *submitted_at, GError **error);
fps_order *fps_order_ref(fps_order *order);
void fps_order_unref(fps_order *order);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_order, fps_order_unref)
