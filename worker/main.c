/* flexps-worker: runs as a coordinator's worker, a federation's site, or a plug-in's child
 * process. */
#include "apps/lib/blas.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/os/sd_notify.h"
#include "proto/tls/tls.h"
#include "worker/coordinator_client.h"
#include "worker/federation/site_main.h"
#include "worker/plugin/child.h"

#include <stdlib.h>

enum {
    CHECK_MS = 200,
    STOPPING_CHECK_MS = 5,
};

/* Waits for the state of its units to move to other workers. A second signal ends the wait. */
static void hand_over_state(fps_coordinator_client *client, double seconds)
{
    double until = fps_wall_seconds() + seconds;
    while (fps_coordinator_client_keeps_state(client)) {
        if (fps_wall_seconds() >= until || fps_process_await_stop(STOPPING_CHECK_MS)) {
            fps_log(
                "stopping with the state of its units; their jobs will go back to a checkpoint");
            return;
        }
    }
}

static int serve(const void *data)
{
    const struct fps_worker_config *config = data;
    G_GNUC_UNUSED g_autoptr(fps_tls_watch) watch =
        fps_tls_watch_start(config->tls_dir, FPS_TLS_DIALS);
    if (config->local_member != NULL)
        return fps_site_main(config);
    g_autoptr(GError) error = NULL;
    g_autoptr(fps_coordinator_client) client = fps_coordinator_client_start(config, &error);
    if (client == NULL) {
        fps_log("cache_dir: %s", error->message);
        return FPS_EXIT_BAD_CONFIG;
    }
    struct fps_watchdog watchdog = fps_sd_notify_ready();
    while (!fps_process_await_stop(CHECK_MS)) {
        fps_sd_notify_watchdog(&watchdog);
        fps_coordinator_client_configure(client, config);
        const GError *refusal = fps_coordinator_client_refusal(client);
        if (refusal != NULL) {
            fps_log("%s", refusal->message);
            return fps_error_status(refusal) == FPS_DENIED ? FPS_EXIT_BAD_CONFIG : EXIT_FAILURE;
        }
    }
    fps_sd_notify_stopping(config->stop_seconds);
    if (fps_coordinator_client_retire(client))
        hand_over_state(client, config->stop_seconds);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    if (argc > 1 && g_str_equal(argv[1], FPS_CHILD_ARGUMENT))
        return fps_plugin_serve(argv + 2);
    fps_blas_keep_single_threaded();
    return fps_daemon_main(&fps_worker_daemon, argv, serve);
}
