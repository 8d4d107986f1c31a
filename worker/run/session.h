/* A session: this worker's part in one run. One thread takes tasks, and another
 * fetches inputs in the background, so that a move never holds up a round. */
#pragma once

#include "worker/cache/unit_cache.h"
#include "worker/memory_budget.h"
#include "worker/options.h"
#include "worker/run/executor.h"

/* What all sessions of a worker share. */
struct fps_worker_context {
    /* Two connections, so that rows do not queue behind inputs. */
    fps_client *rounds, *inputs;
    const struct fps_credentials *credentials; /* for shard servers */
    fps_unit_cache *cache;
    fps_executor *executor;
    struct fps_memory_budget *budget;
    unsigned threads;
    const char *plugin_dir;
    struct fps_plugin_access plugin_access;
    const struct fps_datasets *datasets;
    const char *spill_dir;
    atomic_int *keeping_state; /* counts the sessions at work whose units have state */
};

typedef struct fps_session fps_session;

fps_session *fps_session_start(const struct fps_worker_context *context, uint64_t run,
                               uint64_t worker);

/* Whether the session belongs to this run and this worker id. */
bool fps_session_is(const fps_session *session, uint64_t run, uint64_t worker);

/* Asks the session to end, which it does once its calls and units in flight have. */
void fps_session_stop(fps_session *session);
bool fps_session_has_ended(const fps_session *session);

/* Stops it and waits. */
void fps_session_free(fps_session *session);
