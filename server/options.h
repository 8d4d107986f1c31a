#pragma once

#include "common/daemon.h"

struct fps_server_config {
    char **listen;
    char *events_listen;
    char *state_dir;
    char *tls_dir;
    bool insecure_plaintext;
    char *socket_mode;
    double lease_seconds;
    uint64_t max_running_jobs;
    bool local;
};

extern const struct fps_daemon fps_server_daemon;
