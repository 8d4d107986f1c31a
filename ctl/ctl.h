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

/* A command's error gives the exit status. */
typedef bool fps_command_fn(fps_ctl *ctl, GError **error);

fps_command_fn fps_command_run, fps_command_check, fps_command_schema, fps_command_predict,
    fps_command_jobs, fps_command_show, fps_command_wait, fps_command_cancel, fps_command_fetch,
    fps_command_events, fps_command_status, fps_command_workers, fps_command_generate,
    fps_command_drain, fps_command_undrain, fps_command_top, fps_command_report, fps_command_tls,
    fps_command_history, fps_command_reproduce, fps_command_export, fps_command_prune,
    fps_command_doctor, fps_command_slurm_task, fps_command_tables, fps_command_members,
    fps_command_tree, fps_command_stream;

/* options.c */

#define FPS_GENERATOR_OPTIONS                                                                      \
    "scale degree directed users items ratings rank noise documents words topics length "          \
    "records features classes nonzeros site drift seed"

/* Those of the named options that were given, as an object. A value is JSON, or else a string. */
json_t *fps_options_given(const fps_ctl *ctl, const char *names);

/* Reads an option's value, leaving `value` alone if `text` is NULL. Errors name the option. */
bool fps_option_count(const char *name, const char *text, uint64_t min, uint64_t max,
                      uint64_t *value, GError **error);

/* Refuses a path that is not a folder. NULL passes. */
bool fps_option_folder(const char *name, const char *path, GError **error);

/* --timeout, or infinity. */
bool fps_option_timeout(const fps_ctl *ctl, double *seconds, GError **error);

/* connect.c */

static inline bool fps_ctl_is_member(const fps_ctl *ctl)
{
    return ctl->options.members != NULL || ctl->options.key != NULL;
}

/* Reaches the server that the options name, or the replicas. */
bool fps_ctl_connect(fps_ctl *ctl, GError **error);

/* A client for that server, which dials in the background. */
fps_client *fps_ctl_dial(const fps_ctl *ctl, GError **error);

/* What the options or the environment say of it. Each may be NULL. */
struct fps_ctl_target {
    const char *url, *token_file, *tls_dir;
} fps_ctl_target(const fps_ctl *ctl);

/* Refuses --server beside --local or --slurm. */
bool fps_ctl_check_place(const fps_ctl *ctl, GError **error);

/* For commands that read records: those of local runs if the options say so, or else the server's.
 */
bool fps_ctl_connect_to_records(fps_ctl *ctl, GError **error);

/* Keeps prune away from the blobs that we store, until this is undone or we hang up. */
bool fps_ctl_pin_store(fps_ctl *ctl, bool undo, GError **error);

/* Stops our own daemons too. May be called twice. */
void fps_ctl_disconnect(fps_ctl *ctl);

/* Calls a method whose reply is a JSON document. */
json_t *fps_ctl_call_json(fps_ctl *ctl, enum fps_method method, GError **error);

/* Appends to `lines` every page after `query->after`, and moves that to the end. */
bool fps_ctl_pages(fps_ctl *ctl, enum fps_method method, struct fps_page_query *query,
                   GString *lines, GError **error);
