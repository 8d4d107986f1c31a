#include "tests/support/system/identities.h"

#include "proto/rpc/users.h"

#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

struct cluster identities_cluster(unsigned workers, const char *settings)
{
    struct cluster cluster = cluster_new(settings);
    cluster_start_server(&cluster);
    for (; cluster.worker_count < workers; cluster.worker_count++)
        cluster.workers[cluster.worker_count] = identity_start_worker(
            &cluster, test_format("w%u", cluster.worker_count + 1), "worker", "");
    return cluster;
}

struct command *identity_start_worker(const struct cluster *cluster, const char *name,
                                      const char *user, const char *options)
{
    struct command *worker = command_start(
        "flexps-worker --server %s --token-file %s --name %s --threads 1 --cache-dir cache-%s %s",
        cluster->url, identity_token_path(cluster, user), name, name, options);
    command_await_text(worker, "joined");
    return worker;
}

const char *identity_token_path(const struct cluster *cluster, const char *name)
{
    return fps_role_parse(name) != FPS_ROLE_NONE
               ? test_format("%s/%s.token", cluster->state_dir, name)
               : test_format("%s.token", name);
}

struct cluster identity_view(const struct cluster *cluster, const char *name)
{
    return (struct cluster){
        cluster->state_dir,
        .url = test_format("%s --token-file %s", cluster->url, identity_token_path(cluster, name))};
}

struct cluster identity_add(const struct cluster *cluster, const char *name)
{
    ctl_run(cluster, 0, "users add %s --output %s.token", name, name);
    return identity_view(cluster, name);
}

json_t *identity_status(const struct cluster *cluster, const char *name)
{
    return system_json_find(ctl_json(cluster, "users"), "name", name);
}

fps_client *identity_client(const struct cluster *cluster, const char *name)
{
    g_autoptr(GError) error = NULL;
    struct fps_credentials credentials = {.has_token = true};
    assert_ok(fps_token_load(identity_token_path(cluster, name), &credentials.token, &error),
              error);
    return fps_client_new(cluster->tcp_url, &credentials);
}

flexps *identity_connect(const struct cluster *cluster, const char *name)
{
    flexps *connection = NULL;
    MUST(flexps_connect(&(struct flexps_options){cluster->tcp_url,
                                                 .token_file = identity_token_path(cluster, name)},
                        &connection));
    return connection;
}

flexps_table *identity_open(const struct cluster *cluster, const char *name, const char *table)
{
    g_autoptr(flexps) connection = identity_connect(cluster, name);
    flexps_table *handle = NULL;
    MUST(flexps_open(connection, table, &handle));
    return handle;
}

flexps_table *identity_create(const struct cluster *cluster, const char *name, const char *table,
                              struct flexps_spec spec)
{
    g_autoptr(flexps) connection = identity_connect(cluster, name);
    flexps_table *handle = NULL;
    MUST(flexps_create(connection, table, &spec, &handle));
    return handle;
}

flexps_status identity_try_open(const struct cluster *cluster, const char *name, const char *table)
{
    g_autoptr(flexps) connection = identity_connect(cluster, name);
    g_autoptr(flexps_table) handle = NULL;
    return flexps_open(connection, table, &handle);
}

struct command *identities_start_shard_server(const struct cluster *cluster, const char *name)
{
    struct command *server = command_start(
        "flexps-server --config %s --join %s --token-file %s --name %s --listen tcp://127.0.0.1:0",
        cluster->config_path, cluster->tcp_url, identity_token_path(cluster, "admin"), name);
    AWAIT(strcmp(fps_json_text_at(cluster_server_status(cluster, name), "state"), "ready") == 0);
    return server;
}

enum fps_status identity_try(fps_client *client, enum fps_method method, const void *request)
{
    const struct fps_wire_schema *schema = fps_methods[method].reply;
    g_autofree void *reply = schema != NULL ? g_malloc0(schema->size_bytes) : NULL;
    g_autoptr(GError) error = NULL;
    if (fps_client_call(client, method, request, reply, FPS_BULK_MS, &error) && reply != NULL)
        fps_wire_clear(schema, reply);
    return fps_error_status(error);
}

/* A peer's uid is the effective one at the time of connect(2). LeakSanitizer needs the process to
 * be dumpable, which a change of uid ends. */
fps_channel *identity_dial(uid_t uid, const char *url)
{
    fps_channel *channel = fps_channel_new();
    g_autoptr(GError) error = NULL;
    uid_t own = geteuid();
    ck_assert_int_eq(chmod(".", 0711), 0);
    bool dialled = seteuid(uid) == 0 && fps_channel_dial(channel, url, &error);
    ck_assert(seteuid(own) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0);
    assert_ok(dialled, error);
    return channel;
}

const struct test_skip *identities_lack_uids(void)
{
    return geteuid() == 0 ? NULL : test_skip_new("root", "only root can change its uid");
}
