/* The child processes that run one job's plug-in on a worker: one for each compute thread, with
 * one copy of the table among them. */
#pragma once

#include "apps/app.h"
#include "apps/plugin/tray.h"

typedef struct fps_crew fps_crew;

/* Starts the children, which load the plug-in and check the job against it. They are killed when
 * the calling thread ends. The arguments must outlive the crew. */
fps_crew *fps_crew_new(const fps_job *job, const struct fps_plan *plan, const struct fps_host *host,
                       GError **error);
void fps_crew_free(fps_crew *crew);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_crew, fps_crew_free)

/* Fills in the names of the metrics, and the digest of the plug-in. */
void fps_crew_describe(const fps_crew *crew, struct fps_residence *residence);

/* Runs a unit on its thread's child, and returns the tray, which holds until that thread's next
 * call. The first failure ends all other calls too, with the same error. */
const struct fps_tray *fps_crew_run(fps_crew *crew, const struct fps_update *update,
                                    uint64_t iteration, GError **error);
