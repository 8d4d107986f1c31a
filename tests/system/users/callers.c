#include "tests/system/users/callers.h"

#include <pwd.h>
#include <unistd.h>

#define WORKER_ACCOUNT "nobody"
#define SETTINGS                                                                                   \
    "\"socket_mode\": \"0666\", \"worker_account\": \"" WORKER_ACCOUNT "\", "                      \
    "\"lease_seconds\": 3600"

enum {
    FIRST_UID = 61000 /* no account has these */
};

const char *caller_name(enum caller caller)
{
    static const char *const names[] = {"revoked", "ada",  "other", "reader", "writer",
                                        "worker",  "idle", "admin", "member"};
    return names[g_bit_nth_lsf(caller, -1)];
}

const char *target_name(enum target target)
{
    static const char *const names[] = {"coordinator", "shard-server", "replica", "local-server"};
    return names[g_bit_nth_lsf(target, -1)];
}

static uid_t uid_of(enum caller caller)
{
    return caller == ADMIN    ? 0
           : caller == WORKER ? getpwnam(WORKER_ACCOUNT)->pw_uid
                              : FIRST_UID + (uid_t)g_bit_nth_lsf(caller, -1);
}

static void add_users(const struct cluster *cluster)
{
    static const enum caller added[] = {NOBODY, OWNER, OTHER, READER, WRITER, OTHER_WORKER};
    for (const enum caller *one = added; one < added + G_N_ELEMENTS(added); one++)
        ctl_run(cluster, 0, "users add %s --output %s.token --uid %u --role %s", caller_name(*one),
                caller_name(*one), uid_of(*one), *one == OTHER_WORKER ? "worker" : "user");
    ctl_run(cluster, 0, "users revoke %s", caller_name(NOBODY));
}

static void start_shard_server(struct callers *callers)
{
    const struct cluster *cluster = &callers->cluster;
    if (callers->by_uid)
        command_start("flexps-server --config %s --join %s --name s1 --listen ipc://s1.sock",
                      cluster->config_path, cluster->url);
    else
        identities_start_shard_server(cluster, "s1");
    cluster_await_servers(cluster, 2);
    /* Other uids cannot follow the absolute path that the coordinator gives. */
    callers->shard_server_url = callers->by_uid
                                    ? "ipc://s1.sock"
                                    : fps_json_text_at(cluster_server_status(cluster, "s1"), "url");
}

static struct fps_identity add_member(const char *name, const char *options)
{
    struct fps_identity identity;
    command_run(0, "flexpsctl members key %s.key", name);
    command_run(0, "flexpsctl members add members.json %s %s.key.pub %s", name, name, options);
    ck_assert(fps_identity_load(test_format("%s.key", name), &identity, NULL));
    return identity;
}

static void start_replica_and_local_server(struct callers *callers)
{
    callers->replica = add_member("replica", "--role replica --url ipc://replica.sock");
    callers->member = add_member("member", "--role submitter");
    add_member("site", "--role site");
    test_write("open.json", "{\"socket_mode\": \"0666\"}");
    command_await_text(command_start("flexps-server --config open.json --members members.json "
                                     "--key replica.key --state-dir replica"),
                       "listening on");
    command_start("flexps-server --config open.json --local --state-dir local "
                  "--listen ipc://local-server.sock");
    g_autoptr(fps_client) client = fps_client_new("ipc://local-server.sock", NULL);
    AWAIT(identity_try(client, FPS_SERVER_STATUS, NULL) == FPS_OK);
}

struct callers callers_start(bool by_uid)
{
    struct callers callers = {by_uid, .cluster = identities_cluster(0, SETTINGS)};
    add_users(&callers.cluster);
    start_shard_server(&callers);
    start_replica_and_local_server(&callers);
    return callers;
}

static const char *url_of(const struct callers *callers, enum target target)
{
    if (target == COORDINATOR)
        return callers->by_uid ? callers->cluster.url : callers->cluster.tcp_url;
    return target == SHARD_SERVER ? callers->shard_server_url
                                  : test_format("ipc://%s.sock", target_name(target));
}

/* A replica and a local server listen on ipc, where nobody must fail a proof in order not to be
 * known by this process's uid. A local server has no tokens, and knows its administrator by uid. */
static void prove(const struct callers *callers, enum caller caller, enum target target,
                  fps_channel *channel)
{
    bool is_over_tcp = !callers->by_uid && (target == COORDINATOR || target == SHARD_SERVER);
    if ((callers->by_uid && caller != MEMBER) || (caller == ADMIN && target == LOCAL_SERVER) ||
        (caller == NOBODY && is_over_tcp))
        return;
    struct fps_credentials credentials = {.has_token = true};
    if (caller == MEMBER)
        credentials = (struct fps_credentials){.identity = &callers->member,
                                               .server_key = callers->replica.key};
    else
        ck_assert(fps_token_load(identity_token_path(&callers->cluster, caller_name(caller)),
                                 &credentials.token, NULL));
    g_autoptr(GError) error = NULL;
    fps_channel_authenticate(channel, url_of(callers, target), &credentials, &error);
    ck_assert(error == NULL || fps_error_status(error) == FPS_DENIED);
}

fps_channel *callers_connect(const struct callers *callers, enum caller caller, enum target target)
{
    fps_channel *channel =
        identity_dial(callers->by_uid ? uid_of(caller) : geteuid(), url_of(callers, target));
    prove(callers, caller, target, channel);
    return channel;
}
