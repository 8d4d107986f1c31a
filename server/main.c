#include "common/log.h"
#include "server/server.h"

#include <stdlib.h>

enum {
    TICK_MS = 100,
    LISTENER_CHECK_MS = 500,
};

struct watch {
    fps_server *server;
    GAsyncQueue *stop;
};

static void *watch_listeners(void *data)
{
    const struct watch *watch = data;
    while (g_async_queue_timeout_pop(watch->stop, (guint64)LISTENER_CHECK_MS * 1000) == NULL)
        fps_server_check_listeners(watch->server);
    return NULL;
}

static int serve(const void *data)
{
    const struct fps_server_config *config = data;
    g_autoptr(GError) error = NULL;
    g_autoptr(fps_server) server = fps_server_start(config, &error);
    if (server == NULL) {
        fps_log("%s", error->message);
        return EXIT_FAILURE;
    }
    for (guint i = 0; !config->local && i < server->urls->len; i++)
        fps_log("listening on %s", (const char *)server->urls->pdata[i]);

    g_autoptr(GAsyncQueue) stop = g_async_queue_new();
    struct watch watch = {server, stop};
    GThread *watcher = g_thread_new("listeners", watch_listeners, &watch);
    while (!fps_process_await_stop(TICK_MS))
        fps_server_tick(server);
    g_async_queue_push(stop, &watch);
    g_thread_join(watcher);
    return EXIT_SUCCESS;
}

int main(G_GNUC_UNUSED int argc, char **argv)
{
    return fps_daemon_main(&fps_server_daemon, argv, serve);
}
