#include "ctl/launch/local.h"

#include "common/base/clock.h"
#include "ctl/options.h"

#include <math.h>

enum {
    MAX_SOCKET_FOLDER_BYTES = 70, /* a socket's whole path has about a hundred bytes */
    RETRY_TIMEOUT_MS = 500,       /* enough to dial again, as after Ctrl-Z */
    POLL_MS = 20,
    START_TIMEOUT_SECONDS = 30,
};

char *fps_local_state_dir(const fps_ctl *ctl)
{
    return ctl->options.state_dir != NULL
               ? g_canonicalize_filename(ctl->options.state_dir, NULL)
               : g_build_filename(g_get_user_state_dir(), "flexps", NULL);
}

static bool start_server(fps_ctl *ctl, const char *url, const char *state_dir, bool is_edge,
                         GError **error)
{
    g_autofree char *program = fps_program_path("flexps-server");
    const char *argv[] = {
        program, "--listen", url, "--state-dir", state_dir, is_edge ? NULL : "--local", NULL};
    return fps_subprocesses_spawn(ctl->daemons,
                                  &(struct fps_spawn_options){"the local server", argv,
                                                              .stop_signal = SIGTERM,
                                                              .low_priority = is_edge},
                                  error);
}

static bool start_worker(fps_ctl *ctl, char *const *common, struct fps_cluster_size size,
                         unsigned index, GError **error)
{
    const char *site = size.dataset != NULL ? ctl->options.dataset[index] : NULL;
    g_autofree char *name = site != NULL ? fps_site_name(site) : g_strdup_printf("w%u", index + 1);
    g_autofree char *label = g_strconcat("the local worker ", name, NULL);
    g_autoptr(GStrvBuilder) args = g_strv_builder_new();
    g_strv_builder_addv(args, (const char **)common);
    g_strv_builder_add_many(args, "--name", name, NULL);
    if (site != NULL) {
        g_autofree char *dataset = g_strjoin("=", size.dataset, fps_site_path(site), NULL);
        g_strv_builder_add_many(args, "--dataset", dataset, NULL);
    }
    g_auto(GStrv) argv = g_strv_builder_end(args);
    return fps_subprocesses_spawn(
        ctl->daemons,
        &(struct fps_spawn_options){label, (const char **)argv, .stop_signal = SIGTERM,
                                    .stops_with_previous = index > 0, .low_priority = size.is_edge},
        error);
}

/* Workers start after the server, so they stop before it and can still tell it that they leave. */
static bool start_workers(fps_ctl *ctl, const char *url, const char *state_dir,
                          struct fps_cluster_size size, GError **error)
{
    g_autofree char *program = fps_program_path("flexps-worker");
    /* The server's store has the layout of a cache, so local workers read units in place. */
    g_autofree char *store = g_build_filename(state_dir, "store", NULL);
    g_autofree char *threads = g_strdup_printf("%" G_GUINT64_FORMAT, size.threads);
    const char *plugin_dir = ctl->options.plugin_dir;
    /* A plug-in is then the user's own program, beside nothing but the user's own data. */
    const char *common[] = {program,    "--plugin-sandbox",
                            "off",      "--server",
                            url,        "--threads",
                            threads,    "--cache-dir",
                            store,      "--cache-bytes",
                            "0",        plugin_dir != NULL ? "--plugin-dir" : NULL,
                            plugin_dir, NULL};
    for (unsigned w = 0; w < size.workers; w++)
        if (!start_worker(ctl, (char *const *)common, size, w, error))
            return false;
    return true;
}

bool fps_local_await_server(fps_ctl *ctl, const char *url,
                            const struct fps_credentials *credentials, double timeout_seconds,
                            GError **error)
{
    double until_seconds = fps_wall_seconds() + fmin(timeout_seconds, START_TIMEOUT_SECONDS);
    ctl->caller.client = fps_client_new(url, credentials);
    do {
        if (fps_client_await(ctl->caller.client, POLL_MS))
            return true;
        if (!fps_subprocesses_check(ctl->daemons, error))
            return false;
    } while (fps_wall_seconds() < until_seconds);
    g_autofree char *last_error = fps_client_last_error(ctl->caller.client);
    return fps_fail(
        error, timeout_seconds < START_TIMEOUT_SECONDS ? FPS_TIMEOUT : FPS_UNREACHABLE,
        "the server for this run does not answer: %s%s", last_error != NULL ? last_error : url,
        credentials != NULL ? "; if a firewall is in the way, run this inside sbatch" : "");
}

bool fps_local_start(fps_ctl *ctl, struct fps_cluster_size size, GError **error)
{
    bool fits = strlen(g_get_tmp_dir()) <= MAX_SOCKET_FOLDER_BYTES;
    if ((ctl->tmpdir = fps_tmpdir_new(fits ? g_get_tmp_dir() : "/tmp", error)) == NULL)
        return false;
    g_autofree char *state_dir = fps_local_state_dir(ctl);
    g_autofree char *socket = fps_tmpdir_path(ctl->tmpdir, "server");
    g_autofree char *url = g_strconcat("ipc://", socket, NULL);
    ctl->daemons = fps_subprocesses_new();
    ctl->caller.retry_timeout_ms = RETRY_TIMEOUT_MS;
    ctl->local_workers = (unsigned)size.workers;
    ctl->local_threads = (unsigned)size.threads;
    return start_server(ctl, url, state_dir, size.is_edge, error) &&
           start_workers(ctl, url, state_dir, size, error) &&
           fps_local_await_server(ctl, url, NULL, INFINITY, error);
}
