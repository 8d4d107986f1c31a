/* A process pool that runs one job's plug-in on a worker: one child process for each compute
 * thread, all sharing one copy of the table. No child outlives its pool, so no two jobs
 * ever share one. */
#pragma once

#include "apps/app.h"
#include "apps/plugin/shm.h"

typedef struct fps_process_pool fps_process_pool;

/* Starts the children, which load the plug-in and check the job against it. They are killed when
 * the calling thread ends. The arguments must outlive the pool. */
fps_process_pool *fps_process_pool_new(const fps_job *job, const struct fps_plan *plan,
                                       const struct fps_worker_env *env, GError **error);
void fps_process_pool_free(fps_process_pool *pool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_process_pool, fps_process_pool_free)

/* The most that a pool and its children take, without what the plug-in itself allocates. */
double fps_process_pool_bytes(const struct fps_plan *plan, unsigned threads);

/* Fills in the names of the metrics, and the digest of the plug-in. */
void fps_process_pool_describe(const fps_process_pool *pool, struct fps_worker_state *worker_state);

/* Runs a unit on its thread's child. Returns the shared memory with the results, which are valid
 * until that thread's next call. The first failure ends all other calls too, with the same
 * error. */
const struct fps_plugin_shm *fps_process_pool_run(fps_process_pool *pool,
                                                  const struct fps_update *update,
                                                  uint64_t iteration, GError **error);
