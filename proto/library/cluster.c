/* Connecting, and how errors reach the caller. */
#include <config.h>

#include "common/os/daemon.h"
#include "proto/library/library.h"
#include "proto/net/address.h"

#include <unistd.h>

enum {
    DEFAULT_RETRY_SECONDS = 60,
    DEFAULT_WAIT_SECONDS = 1800,
    MESSAGE_BYTES = 1024,
};

_Static_assert((int)FLEXPS_DENIED == FPS_DENIED && (int)FLEXPS_LOST == FPS_DATA_LOST,
               "the statuses are those of the protocol");

static _Thread_local char message[MESSAGE_BYTES];

/* The process in which nng has started. Its threads do not survive a fork, and it aborts in one. */
static _Atomic pid_t owner;

const char *flexps_version(void)
{
    return PACKAGE_VERSION;
}

const char *flexps_error(void)
{
    return message;
}

flexps_status fps_status_from_error(const char *name, GError *error)
{
    if (error == NULL)
        return FLEXPS_OK;
    enum fps_status status = fps_error_status(error);
    if (name != NULL)
        g_prefix_error(&error, "table %s: ", name);
    g_strlcpy(message, error->message, sizeof message);
    g_error_free(error);
    return status == FPS_STALE || status == FPS_MOVED ? FLEXPS_UNREACHABLE : (flexps_status)status;
}

bool fps_is_forked(void)
{
    return owner != 0 && owner != getpid();
}

uint64_t fps_process_id(void)
{
    static _Atomic uint64_t id;
    if (id == 0)
        atomic_compare_exchange_strong(&id, &(uint64_t){0}, fps_unique_number());
    return id;
}

/* After a fork, another thread may have held any lock, so this allocates nothing. */
flexps_status fps_check_handle(const void *handle)
{
    if (handle != NULL && !fps_is_forked())
        return FLEXPS_OK;
    g_strlcpy(message,
              fps_is_forked()
                  ? "flexps cannot be used in a process that was forked after connecting; fork "
                    "first, or start the process anew (in Python, with the start method \"spawn\")"
                  : "an argument is NULL",
              sizeof message);
    return fps_is_forked() ? FLEXPS_FORKED : FLEXPS_INVALID;
}

static const char *option_or_env(const char *given, const char *variable)
{
    const char *value = given != NULL ? given : g_getenv(variable);
    return value != NULL && *value != '\0' ? value : NULL;
}

static void clear_cluster(void *data)
{
    flexps *cluster = data;
    g_clear_pointer(&cluster->coordinator, fps_client_free);
    g_hash_table_unref(cluster->clients);
    sodium_memzero(&cluster->credentials, sizeof cluster->credentials);
}

void flexps_disconnect(flexps *cluster)
{
    if (cluster != NULL && !fps_is_forked())
        g_atomic_rc_box_release_full(cluster, clear_cluster);
}

static bool connect_cluster(flexps *cluster, const struct flexps_options *options, GError **error)
{
    if (!(options->patience_seconds >= 0 && options->wait_seconds >= 0))
        return fps_fail(error, FPS_INVALID,
                        "patience_seconds and wait_seconds: expected from 0 up");
    if (!sodium_is_zero((const uint8_t *)options->reserved, sizeof options->reserved))
        return fps_fail(error, FPS_INVALID, "reserved: must be zeros");
    double patience_seconds =
        options->patience_seconds > 0 ? options->patience_seconds : DEFAULT_RETRY_SECONDS;
    cluster->retry_timeout_ms = (int)MIN(ceil(patience_seconds * 1000), INT_MAX);
    cluster->wait_seconds =
        options->wait_seconds > 0 ? options->wait_seconds : DEFAULT_WAIT_SECONDS;
    const char *url = option_or_env(options->server, "FLEXPS_SERVER");
    url = url != NULL ? url : FPS_DEFAULT_SERVER;
    if (!fps_addresses_check(url, error) ||
        !fps_credentials_load(option_or_env(options->token_file, "FLEXPS_TOKEN_FILE"),
                              option_or_env(options->tls_dir, "FLEXPS_TLS_DIR"),
                              &cluster->credentials, error))
        return false;
    owner = getpid();
    cluster->coordinator = fps_client_new(url, &cluster->credentials);
    struct fps_json_reply status = {0};
    bool ok = fps_client_get_status(cluster->coordinator, &status, error);
    g_free(status.json);
    return ok;
}

flexps_status flexps_connect(const struct flexps_options *options, flexps **cluster)
{
    flexps_status refusal = fps_check_handle(cluster);
    if (refusal != FLEXPS_OK)
        return refusal;
    GError *error = NULL;
    *cluster = g_atomic_rc_box_new0(flexps);
    (*cluster)->clients =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)fps_client_free);
    if (!connect_cluster(*cluster, options != NULL ? options : &(struct flexps_options){0}, &error))
        g_clear_pointer(cluster, flexps_disconnect);
    return fps_status_from_error(NULL, error);
}

fps_client *fps_cluster_client(flexps *cluster, const char *url, GError **error)
{
    url = *url != '\0' ? url : fps_client_url(cluster->coordinator);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cluster->lock);
    fps_client *client = g_hash_table_lookup(cluster->clients, url);
    if (client == NULL && fps_addresses_check(url, error)) {
        client = fps_client_new(url, &cluster->credentials);
        g_hash_table_insert(cluster->clients, (char *)fps_client_url(client), client);
    }
    return client;
}
