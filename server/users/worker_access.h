/* What workers may read: of each active run, the blobs that they have been told of. Workers that
 * share a token count as one. Any thread. */
#pragma once

#include "proto/rpc/authenticator.h"

typedef struct fps_worker_access fps_worker_access;

fps_worker_access *fps_worker_access_new(void);
void fps_worker_access_free(fps_worker_access *access);

/* Lets the caller read a blob until the run is closed. */
void fps_worker_access_allow(fps_worker_access *access, uint64_t run,
                             const struct fps_principal *caller, const struct fps_digest *digest);
void fps_worker_access_close_run(fps_worker_access *access, uint64_t run);

/* Whether the caller has been told of any of the run's blobs, or is an administrator. */
bool fps_worker_access_has_run(fps_worker_access *access, const struct fps_principal *caller,
                               uint64_t run);

/* FPS_STALE for a blob of a run that has just been closed, and otherwise FPS_DENIED. */
bool fps_worker_access_check_blob(fps_worker_access *access, const struct fps_user *worker,
                                  const struct fps_digest *digest, GError **error);
