/* A local cluster: the ordinary daemons, as child processes over ipc. */
#pragma once

#include "ctl/ctl.h"

/* How many workers to start. */
struct fps_cluster_size {
    uint64_t workers, threads;
    const char *dataset; /* if set, each worker is a site, with a dataset of this name */
    /* For a stream's edge: the server has the state folder to itself and keeps named tables, and
     * all daemons run at low priority. */
    bool is_edge;
};

/* --state-dir, or its default. */
char *fps_local_state_dir(const fps_ctl *ctl);

/* Starts a server on the state folder, starts workers, and connects to the server. */
bool fps_local_start(fps_ctl *ctl, struct fps_cluster_size size, GError **error);

/* Waits for a server that `ctl` has started to answer at `url`. `credentials` may be NULL. */
bool fps_local_await_server(fps_ctl *ctl, const char *url,
                            const struct fps_credentials *credentials, double timeout_seconds,
                            GError **error);
