/* A local cluster: the ordinary daemons, as child processes over ipc. */
#pragma once

#include "ctl/ctl.h"

/* How many workers to start. */
struct fps_cluster_size {
    uint64_t workers, threads;
    const char *
        dataset; /* unless NULL, they are the sites of --dataset, and hold theirs under this name */
    /* The server has the folder to itself and keeps named tables, and all yield to other work. */
    bool is_edge;
};

/* --state-dir, or its default. */
char *fps_local_state_dir(const fps_ctl *ctl);

/* Starts a server on that folder, and workers, and reaches the server. */
bool fps_local_start(fps_ctl *ctl, struct fps_cluster_size size, GError **error);

/* Waits for a server that `ctl` has started to answer at `url`. `credentials` may be NULL. */
bool fps_local_await_server(fps_ctl *ctl, const char *url,
                            const struct fps_credentials *credentials, double timeout_seconds,
                            GError **error);
