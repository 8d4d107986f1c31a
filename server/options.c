#include "server/options.h"

#include "proto/address.h"
#include "proto/tls.h"

typedef struct fps_server_config config_t;

static const char *const socket_modes[] = {"0600", "0660", "0666", NULL};

static const struct fps_setting settings[] = {
    FPS_SETTING(config_t, listen, texts, .fallback = "\"" FPS_DEFAULT_SERVER "\"",
                .help = "answer calls here; may be repeated"),
    FPS_TEXT(config_t, events_listen, "publish events here; by default beside the first address"),
    FPS_SETTING(config_t, state_dir, path, .fallback = "\"/var/lib/flexps\"",
                .help = "keep the store, the catalog and the tokens here"),
    FPS_SETTING(config_t, tls_dir, path,
                .help = "a server's certificate from flexpsctl tls issue, for tls+tcp"),
    FPS_FLAG(config_t, insecure_plaintext, false, "allow unencrypted tcp beyond loopback"),
    FPS_SETTING(config_t, socket_mode, choice, .fallback = "\"0600\"", .choices = socket_modes,
                .help = "the file mode of ipc sockets, which is all that guards them"),
    FPS_REAL(config_t, lease_seconds, 10, 1, 3600,
             "give a silent worker up for dead after this long"),
    FPS_COUNT(config_t, max_running_jobs, 8, 1, 64, "further jobs wait in the queue"),
    FPS_FLAG(config_t, local, false,
             "serve one flexpsctl: share the state folder, resume nothing, log only trouble"),
    {0},
};

static const struct fps_flag flags[] = {
    {"listen", "listen", "URL", NULL},
    {"events-listen", "events_listen", "URL", NULL},
    {"state-dir", "state_dir", "DIR", NULL},
    {"tls-dir", "tls_dir", "DIR", "FLEXPS_TLS_DIR"},
    {"insecure-plaintext", "insecure_plaintext", NULL, NULL},
    {"local", "local", NULL, NULL},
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

/* Whoever gives a certificate expects calls to be encrypted. */
static bool check_certificate(const config_t *config, GError **error)
{
    for (char **url = config->listen; *url != NULL; url++)
        if (fps_address_is_tls(*url))
            return fps_tls_check(config->tls_dir, FPS_TLS_LISTENS, error);
    return fps_fail(error, FPS_INVALID,
                    "no listen address is tls+tcp, so nothing would be encrypted; add one, or "
                    "drop --tls-dir and FLEXPS_TLS_DIR");
}

static bool settle(void *data, GError **error)
{
    config_t *config = data;
    for (char **url = config->listen; *url != NULL; url++)
        if (!check_address(config, *url, error))
            return fps_fail_within(error, "listen: ");
    if (config->tls_dir != NULL && !check_certificate(config, error))
        return fps_fail_within(error, "tls_dir: ");
    if (config->events_listen == NULL)
        config->events_listen = fps_address_for_events(config->listen[0]);
    return check_address(config, config->events_listen, error) ||
           fps_fail_within(error, "events_listen: ");
}

const struct fps_daemon fps_server_daemon = {
    .name = "flexps-server",
    .summary = "Holds the tables of flexps jobs, and schedules their units on workers.",
    .settings = settings,
    .flags = flags,
    .config_bytes = sizeof(config_t),
    .settle = settle,
};
