/* The entry point of flexps-server: starts it, ticks it, and shuts it down on a signal. */
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/os/sd_notify.h"
#include "proto/tls/tls.h"
#include "server/federation/replica.h"
#include "server/server.h"
#include "server/table/shard_registry.h"

#include <stdlib.h>

enum {
    TICK_MS = 100,
    STOPPING_TICK_MS = 5,
    TICKS_PER_TRIM = 10,
};

/* Waits for checkpoints, which a full disk holds up, or for the shards to move. A second signal
 * ends the wait. */
static void shut_down(fps_server *server)
{
    double until = fps_wall_seconds() + server->config->stop_seconds;
    fps_sd_notify_stopping(server->config->stop_seconds);
    fps_server_begin_shutdown(server);
    while (!fps_server_can_stop(server)) {
        if (fps_wall_seconds() >= until || fps_process_await_stop(STOPPING_TICK_MS)) {
            fps_log(
                "stopping without waiting; jobs and tables will go back to their last checkpoints");
            return;
        }
        fps_server_tick(server);
    }
}

static int serve(const void *data)
{
    const struct fps_server_config *config = data;
    G_GNUC_UNUSED g_autoptr(fps_tls_watch) watch =
        fps_tls_watch_start(config->tls_dir, FPS_TLS_LISTENS);
    if (config->local_member != NULL)
        return fps_replica_main(config);
    g_autoptr(GError) error = NULL;
    g_autoptr(fps_server) server = fps_server_start(config, &error);
    if (server == NULL) {
        fps_log("%s", error->message);
        return EXIT_FAILURE;
    }
    for (guint i = 0; !config->local && i < server->urls->len; i++)
        fps_log("listening on %s", (const char *)server->urls->pdata[i]);

    struct fps_watchdog watchdog = fps_sd_notify_ready();
    for (unsigned ticks = 1; !fps_process_await_stop(TICK_MS); ticks++) {
        const GError *refusal = fps_server_refusal(server);
        if (refusal != NULL) {
            fps_log("%s", refusal->message);
            return fps_error_status(refusal) == FPS_DENIED ? FPS_EXIT_BAD_CONFIG : EXIT_FAILURE;
        }
        if (fps_server_tick(server))
            fps_sd_notify_watchdog(&watchdog);
        if (ticks % TICKS_PER_TRIM == 0 && fps_shard_registry_count(server->shards) == 0)
            fps_process_trim();
    }
    if (!config->local)
        shut_down(server);
    return fps_server_stop(g_steal_pointer(&server)) ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(G_GNUC_UNUSED int argc, char **argv)
{
    return fps_daemon_main(&fps_server_daemon, argv, serve);
}
