#include "server/options.h"

#include "proto/net/address.h"
#include "proto/tls/tls.h"

#define DEFAULT_STATE_DIR "/var/lib/flexps"

typedef struct fps_server_config config_t;

static const char *const socket_modes[] = {"0600", "0660", "0666", NULL};

static const struct fps_setting settings[] = {
    FPS_SETTING(config_t, listen, texts, .default_json = "\"" FPS_DEFAULT_SERVER "\"",
                .help = "answer calls here; may be repeated"),
    FPS_TEXT(config_t, events_listen, "publish events here; by default beside the first address"),
    FPS_TEXT(config_t, advertise, "where others reach this server; by default its first address"),
    FPS_TEXT(config_t, name, "its name in the cluster; by default where others reach it"),
    FPS_SETTING(config_t, state_dir, path,
                .help =
                    "keep the store, the catalog, checkpoints and tokens here; " DEFAULT_STATE_DIR
                    " by default"),
    FPS_SETTING(config_t, join, texts,
                .help = "hold shards for the coordinator at this address; repeat it for standbys"),
    FPS_SETTING(config_t, token_file, path, .help = "with join, an administrator's token"),
    FPS_SETTING(config_t, tls_dir, path,
                .help = "a server's certificate from flexpsctl tls issue, for tls+tcp"),
    FPS_FLAG(config_t, insecure_plaintext, false, "allow unencrypted tcp beyond loopback"),
    FPS_TEXT(config_t, metrics,
             "serve Prometheus metrics and a health check over HTTP on HOST:PORT"),
    FPS_SETTING(config_t, socket_mode, choice, .default_json = "\"0600\"", .choices = socket_modes,
                .help = "the file mode of ipc sockets, which decides who may be a user"),
    FPS_SETTING(config_t, worker_account, text, .default_json = "\"flexps-worker\"",
                .help = "over ipc, this account has a worker's role and no other"),
    FPS_REAL(config_t, lease_seconds, 10, 1, 3600,
             "give a silent worker, shard server or client up for dead after this long"),
    FPS_REAL(config_t, stop_seconds, 60, 0, 86400,
             "on SIGTERM, wait this long for checkpoints or moves"),
    FPS_REAL(config_t, verify_seconds, 86400, 0, 1e9,
             "check all that is stored this often, in the background; 0 for never"),
    FPS_COUNT(config_t, max_running_jobs, 8, 1, 64, "further jobs wait in the queue"),
    FPS_SETTING(config_t, memory, count, .min = 32, .max = 0x1p32,
                .help =
                    "its memory budget in MiB; what its host, cgroup and limits allow by default"),
    FPS_REAL(config_t, retention_days, 0, 0, 36500,
             "prune runs this long after their end; 0 for never"),
    FPS_COUNT(config_t, retention_bytes, 0, 0, 0x1p53,
              "prune the oldest runs until the rest fit in this; 0 for no limit"),
    FPS_FLAG(config_t, local, false,
             "serve one flexpsctl: share the state folder, resume nothing, log only trouble"),
    FPS_SETTING(config_t, members, path, .help = "be a replica of the federation in this file"),
    FPS_SETTING(config_t, key, path, .help = "with members, this replica's secret key"),
    {0},
};

static const struct fps_flag flags[] = {
    {"listen", "listen", "URL", NULL},
    {"events-listen", "events_listen", "URL", NULL},
    {"advertise", "advertise", "URL", NULL},
    {"name", "name", "NAME", NULL},
    {"state-dir", "state_dir", "DIR", NULL},
    {"join", "join", "URL", NULL},
    {"token-file", "token_file", "FILE", "FLEXPS_TOKEN_FILE"},
    {"tls-dir", "tls_dir", "DIR", "FLEXPS_TLS_DIR"},
    {"insecure-plaintext", "insecure_plaintext", NULL, NULL},
    {"metrics", "metrics", "ADDRESS", NULL},
    {"memory", "memory", "MIB", NULL},
    {"local", "local", NULL, NULL},
    {"members", "members", "FILE", NULL},
    {"key", "key", "FILE", NULL},
    {0},
};

static bool check_address(const config_t *config, const char *url, GError **error)
{
    if (!fps_address_check(url, error))
        return false;
    if (config->local && fps_address_path(url) == NULL)
        return fps_fail(error, FPS_INVALID,
                        "%s: a local server has no tokens, so it listens on ipc only", url);
    if (fps_address_is_tls(url) && config->tls_dir == NULL)
        return fps_fail(error, FPS_INVALID,
                        "%s needs a certificate; give --tls-dir a folder from flexpsctl tls issue",
                        url);
    return config->insecure_plaintext || fps_address_is_private(url) ||
           fps_fail(error, FPS_INVALID,
                    "%s is beyond loopback, and traffic is not encrypted; use tls+tcp, or give "
                    "--insecure-plaintext if the network is trusted",
                    url);
}

/* A user who gives a certificate expects calls to be encrypted. */
static bool check_certificate(const config_t *config, GError **error)
{
    for (char **url = config->listen; *url != NULL; url++)
        if (fps_address_is_tls(*url))
            return fps_tls_check(config->tls_dir, FPS_TLS_LISTENS, error);
    return fps_fail(error, FPS_INVALID,
                    "no listen address is tls+tcp, so nothing would be encrypted; add one, or "
                    "drop --tls-dir and FLEXPS_TLS_DIR");
}

static bool check_metrics(const config_t *config, GError **error)
{
    g_autofree char *url = g_strconcat("tcp://", config->metrics, NULL);
    if (strchr(config->metrics, '/') != NULL || !fps_address_check(url, NULL))
        return fps_fail(error, FPS_INVALID, "expected HOST:PORT, as in 127.0.0.1:9411, not \"%s\"",
                        config->metrics);
    return config->insecure_plaintext || fps_address_is_private(url) ||
           fps_fail(error, FPS_INVALID,
                    "%s is beyond loopback, where anyone could read the names of jobs and workers; "
                    "give --insecure-plaintext if the network is trusted",
                    config->metrics);
}

/* People export FLEXPS_TOKEN_FILE for flexpsctl, in shells that start coordinators too. */
static bool is_inherited(const char *token_file)
{
    const char *given = g_getenv("FLEXPS_TOKEN_FILE");
    g_autofree char *path = given != NULL ? g_canonicalize_filename(given, NULL) : NULL;
    return g_strcmp0(path, token_file) == 0;
}

static bool configure_coordinator(config_t *config, GError **error)
{
    if (config->token_file != NULL && !is_inherited(config->token_file))
        return fps_fail(
            error, FPS_INVALID,
            "token_file: goes with join; a coordinator keeps its tokens in its state folder");
    if (config->state_dir == NULL)
        config->state_dir = g_strdup(DEFAULT_STATE_DIR);
    if (config->events_listen == NULL)
        config->events_listen = fps_address_for_events(config->listen[0]);
    return check_address(config, config->events_listen, error) ||
           fps_fail_within(error, "events_listen: ");
}

static bool check_reachable(const config_t *config, GError **error)
{
    const char *url = config->advertise != NULL ? config->advertise : config->listen[0];
    g_auto(GStrv) coordinators = fps_addresses_split(config->join_urls);
    if (strcmp(url, FPS_DEFAULT_SERVER) == 0 ||
        g_strv_contains((const char *const *)coordinators, url))
        return fps_fail(error, FPS_INVALID, "listen: a shard server needs an address of its own");
    if (fps_address_is_wildcard(url))
        return fps_fail(
            error, FPS_INVALID,
            "advertise: others cannot dial %s; give the address at which they reach this host",
            url);
    if (fps_address_is_local(url) && !fps_address_is_local(coordinators[0]) &&
        config->advertise == NULL)
        return fps_fail(error, FPS_INVALID,
                        "listen: the coordinator's host cannot dial %s; listen beyond this one, or "
                        "give --advertise",
                        url);
    return config->credentials.has_token || fps_address_path(url) != NULL ||
           fps_fail(error, FPS_INVALID,
                    "token_file: %s needs tokens; give a copy of the coordinator's admin.token",
                    url);
}

static bool configure_shard_server(config_t *config, GError **error)
{
    if (config->local || config->events_listen != NULL)
        return fps_fail(error, FPS_INVALID, "%s: is for the coordinator, and does not go with join",
                        config->local ? "local" : "events_listen");
    config->join_urls = g_strjoinv(",", config->join);
    if (!fps_addresses_check(config->join_urls, error))
        return fps_fail_within(error, "join: ");
    config->credentials.awaits_new_token = true;
    return fps_credentials_load(config->token_file, config->tls_dir, &config->credentials, error) &&
           fps_credentials_check(&config->credentials, config->join_urls, error) &&
           check_reachable(config, error);
}

/* By default a replica listens at its URL in the members file. */
static bool configure_replica(config_t *config, GError **error)
{
    const char *other = config->join != NULL            ? "join"
                        : config->local                 ? "local"
                        : config->events_listen != NULL ? "events_listen"
                        : config->advertise != NULL     ? "advertise"
                        : config->name != NULL          ? "name"
                        : config->metrics != NULL       ? "metrics"
                        : config->memory != 0           ? "memory"
                        : config->token_file != NULL && !is_inherited(config->token_file)
                            ? "token_file"
                            : NULL;
    if (other != NULL)
        return fps_fail(error, FPS_INVALID, "%s: does not apply to a replica of a federation",
                        other);
    config->local_member = fps_local_member_load(
        (struct fps_local_member_files){config->members, config->key, config->tls_dir}, FPS_REPLICA,
        error);
    if (config->local_member == NULL)
        return false;
    if (config->state_dir == NULL)
        config->state_dir = g_strdup(DEFAULT_STATE_DIR);
    if (config->listen[1] == NULL && strcmp(config->listen[0], FPS_DEFAULT_SERVER) == 0) {
        g_free(config->listen[0]);
        config->listen[0] =
            g_strdup(config->local_member->members.all.at[config->local_member->self].url);
    }
    return true;
}

static void clear(void *config)
{
    g_clear_pointer(&((config_t *)config)->local_member, fps_local_member_free);
    g_free(((config_t *)config)->join_urls);
}

static bool apply_defaults(void *data, GError **error)
{
    config_t *config = data;
    if ((config->members != NULL || config->key != NULL) && !configure_replica(config, error))
        return false;
    for (char **url = config->listen; *url != NULL; url++)
        if (!check_address(config, *url, error))
            return fps_fail_within(error, "listen: ");
    if (config->tls_dir != NULL && !check_certificate(config, error))
        return fps_fail_within(error, "tls_dir: ");
    if (config->advertise != NULL && !fps_address_check(config->advertise, error))
        return fps_fail_within(error, "advertise: ");
    if (config->metrics != NULL && !check_metrics(config, error))
        return fps_fail_within(error, "metrics: ");
    if ((config->retention_days > 0 || config->retention_bytes > 0) &&
        (config->local || config->join != NULL || config->local_member != NULL))
        return fps_fail(error, FPS_INVALID, "%s: is for a long-running coordinator",
                        config->retention_days > 0 ? "retention_days" : "retention_bytes");
    if (config->local_member != NULL)
        return true;
    return config->join != NULL ? configure_shard_server(config, error)
                                : configure_coordinator(config, error);
}

const struct fps_daemon fps_server_daemon = {
    .name = "flexps-server",
    .summary = "Holds the tables of flexps jobs, and schedules their units on workers.",
    .settings = settings,
    .flags = flags,
    .config_bytes = sizeof(config_t),
    .apply_defaults = apply_defaults,
    .clear = clear,
    .reloadable = FPS_WORDS("stop_seconds", "max_running_jobs", "verify_seconds", "retention_days",
                            "retention_bytes"),
};
