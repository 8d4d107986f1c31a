/* The context that every command of flexpsctl gets: its options and its connection. */
#pragma once

#include "common/base/json.h"
#include "ctl/launch/subprocess.h"
#include "ctl/launch/tmpdir.h"
#include "proto/rpc/client.h"

/* The command line. An option that was not given is zero. */
struct fps_options {
    char *server, *token_file, *tls_dir, *state_dir, *plugin_dir, *members, *key, *url,
        *follow_path;
    gboolean json, repair, local, slurm, dry_run, unfetched, detach, follow, directed, header,
        probabilities, force, write, revoke;
    char *output, *role, *days, *type, *limit;
    char *user, *uid, *weight, *max_jobs, *max_bytes;
    char **set, **slurm_option, **dataset;
    char *name, *app, *state, *since, *until, *older_than, *max_size, *config_dir, *credstore;
    char *timeout, *workers, *threads, *memory, *top;
    char *scale, *degree, *users, *items, *ratings, *rank, *noise, *documents, *words, *topics,
        *length, *records, *features, *classes, *nonzeros, *site, *drift, *seed;
};

typedef struct fps_ctl {
    struct fps_options options;
    char **arguments; /* the words after the command's name */

    struct fps_caller caller;                 /* once connected */
    struct fps_federation_client *federation; /* used instead, under --members */
    const char *tls_dir;                      /* our certificate's folder, or NULL */
    unsigned local_workers, local_threads;
    uint64_t server_memory_bytes; /* unknown for a local server */
    fps_subprocesses *daemons;    /* started by this process, or NULL */
    fps_tmpdir *tmpdir;           /* the daemons' sockets or secrets */
    bool has_printed_result;      /* so --json prints no error object after it */
} fps_ctl;
