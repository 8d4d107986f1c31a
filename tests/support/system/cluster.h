/* A server and its workers, started as separate processes in the test's scratch folder.
 *
 *     struct cluster cluster = cluster_start(2, "\"lease_seconds\": 2");
 *     const char *id = cluster_submit(&cluster, job_endless());
 *     cluster_await_rounds(&cluster, id, 1);
 *     command_kill(cluster.workers[0]);
 */
#pragma once

#include "tests/support/system/command.h"

enum {
    CLUSTER_MAX_WORKERS = 16
};

struct cluster {
    const char *state_dir;
    const char *config_path;
    const char *socket_path;
    const char *url;     /* of the socket */
    const char *tcp_url; /* on loopback; each start of the server gets a new port */
    struct command *server;
    struct command *workers[CLUSTER_MAX_WORKERS]; /* w1, w2, ..., with caches in cache-w1, ... */
    unsigned worker_count;
};

/* Nothing runs yet. `settings` are further members of the server's config, or NULL. */
struct cluster cluster_new(const char *settings);

/* Starts the server, or starts it again, and waits until it listens. */
void cluster_start_server(struct cluster *cluster);

/* Starts the next worker, in a cgroup unless that is NULL, and does not wait for it. */
struct command *cluster_start_worker(struct cluster *cluster, unsigned threads, const char *cgroup);

/* Starts a shard server on ipc, and waits until the coordinator can use it. */
struct command *cluster_start_shard_server(const struct cluster *cluster);
void cluster_await_servers(const struct cluster *cluster, unsigned count);

/* Starts a shard server with this name, or starts it again, and does not wait for it. */
struct command *cluster_start_named_server(const struct cluster *cluster, const char *name);

/* The server's line of `flexpsctl servers`, or NULL. */
json_t *cluster_server_status(const struct cluster *cluster, const char *name);
void cluster_await_shards_on(const struct cluster *cluster, const char *name);

/* Ends the coordinator with SIGKILL, and starts it again. */
void cluster_kill_and_restart(struct cluster *cluster);

/* A running server that knows this many one-thread workers. */
struct cluster cluster_start(unsigned workers, const char *settings);

/* The line that runs flexpsctl against this cluster, and three ways to run it. */
#define ctl_line(cluster, ...)                                                                     \
    test_format("flexpsctl --server %s %s", (cluster)->url, test_format(__VA_ARGS__))
#define ctl_start(cluster, ...) command_start("%s", ctl_line((cluster), __VA_ARGS__))
#define ctl_run(cluster, status, ...) command_finish(ctl_start((cluster), __VA_ARGS__), (status))
#define ctl_json(cluster, ...)                                                                     \
    system_json(command_run(0, "%s --json", ctl_line((cluster), __VA_ARGS__))->out)

/* Runs `run --detach` with these arguments, and returns the id. */
const char *cluster_submit(const struct cluster *cluster, const char *arguments);

/* Runs `run` with these arguments, and returns the model's digest. */
const char *cluster_digest(const struct cluster *cluster, const char *arguments);

/* Waits until the job exists and has done this many rounds, and returns its summary. */
json_t *cluster_await_rounds(const struct cluster *cluster, const char *id, double rounds);

/* Waits until the job has a checkpoint after `round`, or has ended, and returns its summary. */
json_t *cluster_await_checkpoint(const struct cluster *cluster, const char *id, double round);

void cluster_await_workers(const struct cluster *cluster, unsigned count);

/* The job's first event of this type, or NULL. An `id` of "" means the whole cluster. */
json_t *cluster_event(const struct cluster *cluster, const char *id, const char *type);

/* The digest in the summary of a job that has succeeded. */
const char *summary_digest(const json_t *summary);
