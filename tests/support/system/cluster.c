#include "tests/support/system/cluster.h"

#include <string.h>

struct cluster cluster_new(const char *settings)
{
    static unsigned count;
    const char *name = test_format("cluster%u", ++count);
    /* A relative path fits a socket's hundred bytes wherever the scratch folder is. */
    struct cluster cluster = {.state_dir = name,
                              .config_path = test_format("%s.json", name),
                              .socket_path = test_format("%s.sock", name),
                              .url = test_format("ipc://%s.sock", name)};
    test_write(cluster.config_path, test_format("{%s}", settings != NULL ? settings : ""));
    return cluster;
}

void cluster_start_server(struct cluster *cluster)
{
    cluster->server = command_start(
        "flexps-server --config %s --state-dir %s --listen %s --listen tcp://127.0.0.1:0",
        cluster->config_path, cluster->state_dir, cluster->url);
    command_await_text(cluster->server, "listening on tcp://");
    const char *url = strstr(test_read(cluster->server->err_path), "tcp://");
    cluster->tcp_url = test_format("%.*s", (int)strcspn(url, "\n"), url);
}

struct command *cluster_start_worker(struct cluster *cluster, unsigned threads, const char *cgroup)
{
    ck_assert_uint_lt(cluster->worker_count, CLUSTER_MAX_WORKERS);
    unsigned number = ++cluster->worker_count;
    return cluster->workers[number - 1] = command_launch(
               (struct test_launch){.cgroup = cgroup},
               test_format(
                   "flexps-worker --server %s --name w%u --threads %u --cache-dir cache-w%u",
                   cluster->url, number, threads, number));
}

void cluster_await_workers(const struct cluster *cluster, unsigned count)
{
    AWAIT(fps_json_number_at(ctl_json(cluster, "status"), "workers") == count);
}

static unsigned count_servers(const struct cluster *cluster)
{
    const json_t *servers = fps_json_at(ctl_json(cluster, "status"), "servers");
    unsigned count = 1;
    for (size_t i = 0; i < json_array_size(servers); i++)
        count += strcmp(fps_json_text_at(json_array_get(servers, i), "state"), "ready") == 0;
    return count;
}

void cluster_await_servers(const struct cluster *cluster, unsigned count)
{
    AWAIT(count_servers(cluster) == count);
}

struct command *cluster_start_shard_server(const struct cluster *cluster)
{
    static unsigned started;
    unsigned before = count_servers(cluster);
    struct command *server = command_start("flexps-server --join %s --listen ipc://shards%u.sock",
                                           cluster->url, ++started);
    cluster_await_servers(cluster, before + 1);
    return server;
}

struct command *cluster_start_named_server(const struct cluster *cluster, const char *name)
{
    return command_start("flexps-server --join %s --listen ipc://%s.sock --name %s", cluster->url,
                         name, name);
}

json_t *cluster_server_status(const struct cluster *cluster, const char *name)
{
    return system_json_find(ctl_json(cluster, "servers"), "name", name);
}

void cluster_await_shards_on(const struct cluster *cluster, const char *name)
{
    AWAIT(fps_json_number_at(cluster_server_status(cluster, name), "shards") > 0);
}

void cluster_kill_and_restart(struct cluster *cluster)
{
    command_kill(cluster->server);
    cluster_start_server(cluster);
}

struct cluster cluster_start(unsigned workers, const char *settings)
{
    struct cluster cluster = cluster_new(settings);
    cluster_start_server(&cluster);
    while (cluster.worker_count < workers)
        cluster_start_worker(&cluster, 1, NULL);
    cluster_await_workers(&cluster, workers);
    return cluster;
}

const char *cluster_submit(const struct cluster *cluster, const char *arguments)
{
    const char *out = ctl_run(cluster, 0, "run --detach %s", arguments)->out;
    size_t digits = strspn(out, "0123456789abcdef");
    ck_assert_msg(digits > 0 && strcmp(out + digits, "\n") == 0, "not an id alone: %s", out);
    return test_format("%.*s", (int)digits, out);
}

const char *summary_digest(const json_t *summary)
{
    assert_member(summary, "state", "succeeded");
    const char *digest = fps_json_text_at(summary, "model_digest");
    ck_assert_uint_eq(strlen(digest), 64);
    return digest;
}

const char *cluster_digest(const struct cluster *cluster, const char *arguments)
{
    return summary_digest(ctl_json(cluster, "run %s", arguments));
}

static json_t *summary_after_rounds(const struct cluster *cluster, const char *id, double rounds)
{
    json_t *jobs = ctl_json(cluster, "jobs");
    json_t *summary = system_json_find(jobs, "id", id);
    if (summary == NULL)
        summary = system_json_find(jobs, "name", id);
    ck_assert_msg(*fps_json_text_at(summary, "error") == '\0', "job %s failed: %s", id,
                  fps_json_text_at(summary, "error"));
    return fps_json_number_at(summary, "rounds") >= rounds ? summary : NULL;
}

json_t *cluster_await_rounds(const struct cluster *cluster, const char *id, double rounds)
{
    json_t *summary;
    AWAIT((summary = summary_after_rounds(cluster, id, rounds)) != NULL);
    return summary;
}

json_t *cluster_await_checkpoint(const struct cluster *cluster, const char *id, double round)
{
    json_t *summary;
    AWAIT(fps_json_number_at(summary = cluster_await_rounds(cluster, id, 0), "checkpoint_round") >
              round ||
          *fps_json_text_at(summary, "model_digest") != '\0');
    return summary;
}

json_t *cluster_event(const struct cluster *cluster, const char *id, const char *type)
{
    return system_json_find(ctl_json(cluster, "events %s", id), "type", type);
}
