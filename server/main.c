#include "common/log.h"
#include "server/server.h"

#include <stdlib.h>

enum {
    TICK_MS = 100
};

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

    while (!fps_process_await_stop(TICK_MS))
        fps_server_tick(server);
    return EXIT_SUCCESS;
}

int main(G_GNUC_UNUSED int argc, char **argv)
{
    return fps_daemon_main(&fps_server_daemon, argv, serve);
}
