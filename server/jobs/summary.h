/* The job summary and round records that users read: summary.json and rounds.jsonl. */
#pragma once

#include "server/jobs/submitted_job.h"
#include "server/round/run.h"

struct fps_job_status {
    const char *state;
    const char *waiting_for; /* NULL once the job has ended */
    bool lacks_workers, ended;
    uint64_t servers;
    uint64_t checkpoint_round;             /* 0 without one */
    const char *checkpoint_error;          /* NULL unless the last one failed */
    uint64_t failed_tries;                 /* of the disk operation that it is retrying */
    const char *error;                     /* NULL unless it failed */
    const char *cancelled_by;              /* NULL unless a user has cancelled it */
    const struct fps_digest *model_digest; /* NULL unless it succeeded */
    bool has_foreign_tables;               /* see fps_reused_table_is_foreign */
    json_t *excluded;                      /* by site name, the reason; may be NULL */
};

/* `run` is NULL if the job has none. */
json_t *fps_summary(const fps_submitted_job *submitted, const fps_run *run,
                    const struct fps_job_status *status);

/* For a job of which only the summary is left. Returns `summary`. */
json_t *fps_summary_mark_failed(json_t *summary, const char *error);

void fps_summary_append_round(GString *lines, const fps_run *run,
                              const struct fps_round_record *record);
