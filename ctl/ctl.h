/* What the commands of flexpsctl share. */
#pragma once

#include "common/base/json.h"
#include "ctl/launch/subprocess.h"
#include "ctl/launch/tmpdir.h"
#include "proto/rpc/client.h"

/* The command line. An option that was not given is zero. */
struct fps_options {
    char *server, *token_file, *tls_dir, *state_dir, *plugin_dir, *members, *key, *url, *followed;
    gboolean json, local, slurm, dry_run, detach, follow, directed, header, probabilities;
    char *output, *role, *days, *type, *limit;
    char **set, **slurm_option, **dataset;
    char *name, *app, *state, *since, *until, *older_than, *max_size, *config_dir, *credstore;
    char *timeout, *workers, *threads, *memory, *top;
    char *scale, *degree, *users, *items, *ratings, *rank, *noise, *documents, *words, *topics,
        *length, *records, *features, *classes, *nonzeros, *site, *drift, *seed;
};

typedef struct fps_ctl {
    struct fps_options options;
    char **arguments; /* those after the command's name */

    struct fps_caller caller;                 /* once connected */
    struct fps_federation_client *federation; /* in its place, under --members */
    const char *tls_dir;                      /* the certificate that it shows, or NULL */
    unsigned local_workers, local_threads;
    uint64_t server_memory_bytes; /* unknown for a local server */
    fps_subprocesses *daemons;    /* those that this process started, if any */
    fps_tmpdir *tmpdir;           /* their sockets or secrets */
    bool answered;                /* stdout has the result, even if the command fails */
} fps_ctl;
