/* Runs an app in one process, on the engine's own shards and run state, with blobs in memory and no
 * scheduler or network. */
#pragma once

#include "server/table/control/table_client.h"
#include "server/table/shard_registry.h"
#include "worker/run/run_state.h"

typedef struct app_runner {
    fps_job *job;
    struct fps_resources resources; /* may be changed before app_runner_prepare */
    fps_plan_builder *builder;
    struct fps_driver driver;
    struct fps_worker_env env; /* may be changed before the first round */
    bool
        in_parallel; /* whether those threads are real, and the shards have as many; set it first */
    GString *headline;

    fps_shard_registry *registry;
    fps_table_client client; /* of one server, which has `registry` */
    fps_run_state *run_state;
    uint64_t attempts[FPS_MAX_GROUPS]; /* the last attempt that ran each group */
    atomic_bool stopping;
    FPS_LIST(struct fps_site_unit) sites;
} app_runner;

/* Takes a job file's text. */
app_runner *app_runner_new(const char *job_text, GError **error);
void app_runner_free(app_runner *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(app_runner, app_runner_free)

/* Calls the app's prepare and start, then checks the plan and each unit as the daemons do. */
bool app_runner_prepare(app_runner *run, GError **error);

/* Prepares a federated job, with a site for each of `paths`, which end with NULL. Only the
 * simulation can run such a job. */
bool app_runner_prepare_federated(app_runner *run, const char *const *paths, GError **error);

/* Runs one round, unless the app has stopped. Units take turns on the thread numbers of `env`. */
bool app_runner_round(app_runner *run, GError **error);

/* Creates `folder` and writes the model into it. */
bool app_runner_write(app_runner *run, const char *folder, GError **error);

/* Prepares the job, runs rounds until the app stops, and writes the model into `folder`. */
bool app_runner_run(app_runner *run, const char *folder, GError **error);

/* The input of a unit. The runner owns the result. */
GBytes *app_runner_unit(app_runner *run, size_t unit);

/* A copy of a table's current cells, in the store's format. */
GBytes *app_runner_table(app_runner *run, size_t table);

/* Copies a table through any client. NULL if a call fails. */
GBytes *test_copy_table(fps_table_client *client, size_t table);

/* Opens the shards of a prepared job through `client`, and loads their initial rows. */
bool app_runner_open_shards(app_runner *run, fps_table_client *client, GError **error);

/* For a client of one server, whose `self` is that server's shard registry. */
extern const struct fps_table_hooks test_direct_hooks;
