/* Runs an app in one process, on the engine's own shards and workspace, with blobs in
 * memory and no scheduler or network. */
#pragma once

#include "server/table/shard/shard_client.h"
#include "server/table/shard/shard_registry.h"
#include "worker/run/run_state.h"

typedef struct direct {
    fps_job *job;
    struct fps_resources resources; /* may be changed before direct_prepare */
    fps_plan_builder *draft;
    struct fps_driver driver;
    struct fps_worker_env
        host; /* may be changed before direct_round; units take turns on its threads */
    GString *headline;

    fps_shard_registry *holdings;
    struct fps_shard_client holders; /* one server, with those */
    fps_run_state *workspace;
    uint64_t attempts[FPS_MAX_GROUPS]; /* that last ran each group */
    atomic_bool stopping;
    FPS_LIST(struct fps_site_unit) sites;
} direct;

/* Takes a job file's text. */
direct *direct_new(const char *job_text, GError **error);
void direct_free(direct *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(direct, direct_free)

/* prepare and start, then the checks that daemons make of the plan and of each unit. */
bool direct_prepare(direct *run, GError **error);

/* The same for a federated job, with a site for each of `paths`, which end with NULL. Only the
 * simulation can run it. */
bool direct_federate(direct *run, const char *const *paths, GError **error);

/* Asks for the first step if need be, then runs one round, unless the app has stopped. */
bool direct_round(direct *run, GError **error);

/* Creates `folder` and writes the model into it. */
bool direct_write(direct *run, const char *folder, GError **error);

/* All of the above, with rounds until the app stops. */
bool direct_run(direct *run, const char *folder, GError **error);

/* The run keeps it. */
GBytes *direct_unit(direct *run, size_t unit);

/* A copy of a table as it stands, in the form that the store keeps. */
GBytes *direct_table(const direct *run, size_t table);

/* The same for any holders, whose open round is `round`. NULL if a call fails. */
GBytes *test_holders_table(const struct fps_shard_client *shard_client, uint64_t round,
                           size_t table);

/* Has holders make shards with the first rows of a prepared run. */
bool direct_open(direct *run, struct fps_shard_client *shard_client, GError **error);
