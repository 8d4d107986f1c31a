#include "worker/options.h"

#include "common/base/parallel.h"
#include "proto/net/address.h"
#include "worker/plugin/sandbox.h"

#include <unistd.h>

typedef struct fps_worker_config config_t;

static const struct fps_setting settings[] = {
    FPS_SETTING(config_t, server, texts, .default_json = "\"" FPS_DEFAULT_SERVER "\"",
                .help = "the coordinator to work for, and its standbys; may be repeated"),
    FPS_TEXT(config_t, name, "how the server lists this worker; HOST-PID by default"),
    FPS_SETTING(config_t, threads, count, .min = 1, .max = FPS_MAX_WORKER_THREADS,
                .help = "compute threads; one for each core by default"),
    FPS_SETTING(config_t, memory, count, .min = 32, .max = 0x1p32,
                .help =
                    "its memory budget in MiB; what its host, cgroup and limits allow by default"),
    FPS_SETTING(config_t, cache_dir, path,
                .help = "keep the input of units here; $XDG_CACHE_HOME/flexps by default"),
    FPS_COUNT(config_t, cache_bytes, 10737418240, 0, 0x1p53,
              "the most that the cache may hold; 0 for no limit"),
    FPS_SETTING(config_t, plugin_dir, path,
                .help = "jobs may name the plug-ins in this folder; none by default"),
    FPS_SETTING(config_t, plugin_sandbox, option, .default_json = "\"on\"",
                .choices = FPS_WORDS("on", "off"),
                .help = "off gives plug-ins all the rights of the worker; on by default"),
    FPS_SETTING(config_t, plugin_read, paths,
                .help = "plug-ins may read this file or folder; may be repeated"),
    FPS_SETTING(config_t, plugin_write, paths,
                .help = "plug-ins may also write to this one; may be repeated"),
    FPS_SETTING(config_t, datasets, datasets,
                .help = "be a federated site, which holds this data under this name"),
    FPS_REAL(config_t, stop_seconds, 60, 0, 86400,
             "on SIGTERM, take this long to hand over the state of units"),
    FPS_SETTING(config_t, token_file, path, .help = "a worker's token, which tcp needs"),
    FPS_SETTING(config_t, tls_dir, path,
                .help = "a worker's certificate from flexpsctl tls issue, for tls+tcp"),
    FPS_SETTING(config_t, members, path, .help = "be a site of the federation in this file"),
    FPS_SETTING(config_t, key, path, .help = "with members, this site's secret key"),
    FPS_SETTING(config_t, state_dir, path,
                .help = "with members, keep the jobs' trees here; the cache folder by default"),
    {0},
};

static const struct fps_flag flags[] = {
    {"server", "server", "URL", "FLEXPS_SERVER"},
    {"name", "name", "NAME", NULL},
    {"threads", "threads", "N", NULL},
    {"memory", "memory", "MIB", NULL},
    {"cache-dir", "cache_dir", "DIR", NULL},
    {"cache-bytes", "cache_bytes", "BYTES", NULL},
    {"plugin-dir", "plugin_dir", "DIR", NULL},
    {"plugin-sandbox", "plugin_sandbox", "on|off", "FLEXPS_PLUGIN_SANDBOX"},
    {"plugin-read", "plugin_read", "PATH", "FLEXPS_PLUGIN_READ"},
    {"plugin-write", "plugin_write", "PATH", "FLEXPS_PLUGIN_WRITE"},
    {"dataset", "datasets", "NAME=PATH", NULL},
    {"token-file", "token_file", "FILE", "FLEXPS_TOKEN_FILE"},
    {"tls-dir", "tls_dir", "DIR", "FLEXPS_TLS_DIR"},
    {"members", "members", "FILE", NULL},
    {"key", "key", "FILE", NULL},
    {"state-dir", "state_dir", "DIR", NULL},
    {0},
};

/* People export FLEXPS_SERVER and FLEXPS_TOKEN_FILE for other purposes. */
static bool apply_site_defaults(config_t *config, GError **error)
{
    bool has_server = strcmp(config->server[0], FPS_DEFAULT_SERVER) != 0 &&
                      g_strcmp0(config->server[0], g_getenv("FLEXPS_SERVER")) != 0;
    bool has_token = config->token_file != NULL && g_getenv("FLEXPS_TOKEN_FILE") == NULL;
    if (has_server || has_token || config->memory != 0 || config->plugin_dir != NULL)
        return fps_fail(
            error, FPS_INVALID,
            "%s: does not apply to a site of a federation, which works for the replicas in members",
            has_server            ? "server"
            : has_token           ? "token_file"
            : config->memory != 0 ? "memory"
                                  : "plugin_dir");
    if (config->datasets.all.count == 0)
        return fps_fail(error, FPS_INVALID, "datasets: missing; give --dataset NAME=PATH");
    config->local_member = fps_local_member_load(
        (struct fps_local_member_files){config->members, config->key, config->tls_dir}, FPS_SITE,
        error);
    if (config->local_member == NULL)
        return false;
    if (config->state_dir == NULL)
        config->state_dir = g_strdup(config->cache_dir);
    const char *name = config->local_member->members.all.at[config->local_member->self].name;
    return config->name == NULL || strcmp(config->name, name) == 0 ||
           fps_fail(error, FPS_INVALID, "name: its key is that of the site %s", name);
}

static void clear(void *config)
{
    g_clear_pointer(&((config_t *)config)->local_member, fps_local_member_free);
    g_free(((config_t *)config)->urls);
}

static bool set_up_plugins(config_t *config, GError **error)
{
    if (!g_file_test(config->plugin_dir, G_FILE_TEST_IS_DIR))
        return fps_fail(error, FPS_INVALID, "plugin_dir: %s is not a folder", config->plugin_dir);
    config->plugin_access = (struct fps_plugin_access){config->plugin_sandbox, config->plugin_read,
                                                       config->plugin_write};
    const char *private_paths[] = {config->token_file, config->tls_dir, config->cache_dir,
                                   g_getenv("CREDENTIALS_DIRECTORY")};
    FPS_EACH (dataset, config->datasets.all)
        if (!fps_sandbox_check(&config->plugin_access, (const char *[]){dataset->path}, 1, error))
            return false;
    return fps_sandbox_check(&config->plugin_access, private_paths, G_N_ELEMENTS(private_paths),
                             error);
}

/* The variables may be exported for other workers. */
static bool check_no_plugin_paths(const config_t *config, GError **error)
{
    bool reads = config->plugin_read != NULL && g_getenv("FLEXPS_PLUGIN_READ") == NULL;
    bool writes = config->plugin_write != NULL && g_getenv("FLEXPS_PLUGIN_WRITE") == NULL;
    return (!reads && !writes) || fps_fail(error, FPS_INVALID, "%s: goes with plugin_dir",
                                           reads ? "plugin_read" : "plugin_write");
}

static bool apply_defaults(void *data, GError **error)
{
    config_t *config = data;
    if (config->threads == 0)
        config->threads = fps_core_count();
    if (config->cache_dir == NULL)
        config->cache_dir = g_build_filename(g_get_user_cache_dir(), "flexps", NULL);
    if (!fps_datasets_check(&config->datasets, error) ||
        (config->plugin_dir == NULL && !check_no_plugin_paths(config, error)))
        return false;
    if (config->members != NULL || config->key != NULL)
        return apply_site_defaults(config, error);
    if (config->state_dir != NULL)
        return fps_fail(error, FPS_INVALID, "state_dir: goes with members");
    config->urls = g_strjoinv(",", config->server);
    if (!fps_addresses_check(config->urls, error))
        return fps_fail_within(error, "server: ");
    if (config->name == NULL)
        config->name = g_strdup_printf("%s-%d", g_get_host_name(), getpid());
    if (strlen(config->name) > FPS_MAX_WORKER_NAME_BYTES)
        return fps_fail(error, FPS_INVALID, "name: expected at most %d bytes",
                        FPS_MAX_WORKER_NAME_BYTES);
    config->credentials.awaits_new_token = true;
    return (config->plugin_dir == NULL || set_up_plugins(config, error)) &&
           fps_credentials_load(config->token_file, config->tls_dir, &config->credentials, error) &&
           fps_credentials_check(&config->credentials, config->urls, error);
}

const struct fps_daemon fps_worker_daemon = {
    .name = "flexps-worker",
    .summary = "Runs the units of flexps jobs for a server.",
    .settings = settings,
    .flags = flags,
    .config_bytes = sizeof(config_t),
    .apply_defaults = apply_defaults,
    .clear = clear,
    .reloadable = FPS_WORDS("cache_bytes", "stop_seconds"),
};
