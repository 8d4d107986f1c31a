/* The inside of a live job, shared by the job_*.c files. */
#pragma once

#include "server/catalog/catalog_service.h"
#include "server/jobs/job.h"
#include "server/jobs/summary.h"

#define fps_job_event(job, ...)                                                                    \
    fps_catalog_service_event((job)->owner->server->catalog_service,                               \
                              (job)->submitted->submission.id, __VA_ARGS__)

/* job.c: the job's stages */

/* Does nothing unless the job is active, which it may not be afterwards. */
void fps_job_step(fps_live_job *job, struct fps_event event);

void fps_job_fail(fps_live_job *job, const char *why);

/* job_status.c: what users see of the job */

void fps_job_flush_rounds(fps_live_job *job);
void fps_job_publish(fps_live_job *job);
void fps_job_record_actions(fps_live_job *job, const struct fps_actions *actions);
void fps_job_record_models(const fps_live_job *job);
void fps_job_record_end(fps_live_job *job, struct fps_job_status status, const char *remark,
                        const struct fps_result *result);

/* job_checkpoints.c */

static inline bool fps_job_is_pausing(const fps_live_job *job)
{
    return job->is_paused && job->tables != NULL;
}

/* Requests a checkpoint if one is due, and suspends a stopping job that has nothing to save. */
void fps_job_advance_checkpoints(fps_live_job *job);
void fps_job_on_snapshot(fps_live_job *job, uint64_t round);
void fps_job_on_checkpoint(fps_live_job *job, const struct fps_table_op_result *result);

/* Records which checkpoint a newly opened run resumes from. */
void fps_job_on_restored(fps_live_job *job, const struct fps_table_op_result *result);

/* job_workers.c */

fps_long_poll_fn fps_job_try_describe, fps_job_try_task, fps_job_try_prefetch, fps_job_try_push;

/* job_stream.c */

fps_long_poll_fn fps_job_try_batch;

/* Cancels a streaming job whose client has stopped calling. */
void fps_job_expire_stream(fps_live_job *job, int64_t now_us);
void fps_stream_state_clear(struct fps_stream_state *stream);
