/* Compares two recorded runs: their settings, input, platform and results. */
#pragma once

#include "ctl/job/view.h"

/* A run's job and summary, from a store or a bundle. Starts as zeros. */
typedef struct fps_recorded_job {
    json_t *job, *summary;
} fps_recorded_job;

fps_recorded_job fps_recorded_job_of(const fps_job_view *view);
void fps_recorded_job_clear(fps_recorded_job *recorded);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_recorded_job, fps_recorded_job_clear)

/* The entry of the summary's `inputs` for a key such as "input.path", or NULL. */
json_t *fps_recorded_job_input(const fps_recorded_job *recorded, const char *key);

/* The uncompressed size of all the archived input. */
uint64_t fps_recorded_job_archived_bytes(const fps_recorded_job *recorded);

/* Returns the comparison, as the object that flexpsctl(1) describes under history. */
json_t *fps_compare_runs(const fps_recorded_job *first, const fps_recorded_job *second);

/* A table of the differences and the metrics. `brief` leaves out times, and the settings that have
 * no effect on a model. */
void fps_comparison_print(const json_t *comparison, bool brief);
