/* A local cluster: the ordinary daemons, as child processes over ipc. They end
 * with this process, however it ends. */
#pragma once

#include "common/error.h"

typedef struct fps_local fps_local;

struct fps_local_size {
    unsigned workers, threads;
    const char *plugin_dir; /* may be NULL */
};

fps_local *fps_local_start(const char *state_dir, struct fps_local_size size, GError **error);

const char *fps_local_url(const fps_local *local);

/* Fails, with the daemon's last words, if one of them has exited. */
bool fps_local_check(fps_local *local, GError **error);

void fps_local_stop(fps_local *local);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_local, fps_local_stop)
