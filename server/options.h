/* The configuration of flexps-server, from its command line and configuration file. */
#pragma once

#include "common/os/daemon.h"
#include "proto/federation/members.h"

struct fps_server_config {
    char **listen;
    char *events_listen;
    char *advertise;
    char *name;
    char *state_dir; /* may be NULL with `join` */
    char **join;     /* NULL for a coordinator */
    char *token_file;
    char *tls_dir;
    bool insecure_plaintext;
    char *metrics; /* HOST:PORT, or NULL */
    char *socket_mode;
    char *worker_account;
    double lease_seconds;
    _Atomic double stop_seconds, verify_seconds;
    _Atomic uint64_t max_running_jobs;
    uint64_t memory;                  /* in MiB; 0 if unset */
    _Atomic double retention_days;    /* 0 for no limit */
    _Atomic uint64_t retention_bytes; /* likewise */
    bool local;
    char *members, *key;

    char *join_urls;                    /* `join`, separated by commas */
    struct fps_credentials credentials; /* read from token_file and tls_dir, with `join` */
    fps_local_member *local_member;     /* read from members and key; NULL unless it is a replica */
};

extern const struct fps_daemon fps_server_daemon;
