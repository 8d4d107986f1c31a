/* The worker's configuration: its settings, command-line flags and defaults. */
#pragma once

#include "apps/plugin/access.h"
#include "common/os/daemon.h"
#include "proto/federation/members.h"
#include "worker/federation/datasets.h"

struct fps_worker_config {
    char **server;
    char *name;
    uint64_t threads;
    uint64_t memory; /* in MiB; 0 if unset */
    char *cache_dir;
    _Atomic uint64_t cache_bytes;
    char *token_file;
    char *tls_dir;
    _Atomic double stop_seconds;
    char *plugin_dir;
    unsigned plugin_sandbox;
    char **plugin_read, **plugin_write;
    struct fps_datasets datasets;
    char *members, *key, *state_dir;

    char *urls;                         /* `server`, separated by commas */
    struct fps_credentials credentials; /* read from token_file and tls_dir */
    fps_local_member *local_member;     /* read from members and key; NULL outside a federation */
    struct fps_plugin_access plugin_access; /* plugin_sandbox, plugin_read and plugin_write */
};

extern const struct fps_daemon fps_worker_daemon;
