/* A submitted job, parsed and checked. Work queues share it, and only its locks change. */
#pragma once

#include "apps/api/job.h"
#include "common/store/store.h"
#include "proto/wire/messages.h"
#include "server/jobs/crashes.h"
#include "server/round/run.h"

typedef struct fps_submitted_job {
    struct fps_submission submission;
    fps_job *job;
    struct fps_plan plan;
    struct fps_replay_log replay_log;
    char *submitted_at;
    int64_t received_us;
    bool resumed;               /* from an earlier server */
    bool started;               /* under that server */
    bool has_failed;            /* and is resumed on request */
    struct fps_crashes crashes; /* as that server left them */
    GMutex checkpoint_lock;     /* held while its checkpoints are read or written */
    /* Keeps garbage collection off the stored model until this is freed, by when the catalog
     * service knows of the model. */
    _Atomic(fps_store_lock *) store_lock;
} fps_submitted_job;

/* Takes the contents of `submission`, and reads its plan from the store.
 * `summary` is the last that an earlier server recorded, or NULL for a new job. */
fps_submitted_job *fps_submitted_job_new(const fps_store *store, struct fps_submission *submission,
                                         const json_t *summary, GError **error);
/* The same job with another plan. */
fps_submitted_job *fps_submitted_job_with_plan(const fps_submitted_job *submitted,
                                               const fps_store *store,
                                               const struct fps_digest *plan, GError **error);

fps_submitted_job *fps_submitted_job_ref(fps_submitted_job *submitted);
void fps_submitted_job_unref(fps_submitted_job *submitted);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_submitted_job, fps_submitted_job_unref)
