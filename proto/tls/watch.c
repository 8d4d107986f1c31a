/* Looks at a daemon's certificate folder on a thread of its own, since the folder may be on a slow
 * file system. */
#include "common/base/clock.h"
#include "proto/tls/tls_private.h"

enum {
    PERIOD_SECONDS = 1
};

struct fps_tls_watch {
    char *folder;
    enum fps_tls_side side;
    GThread *thread;
    GAsyncQueue *stop; /* gets one item */
};

static void look(const fps_tls_watch *watch)
{
    g_autoptr(fps_tls) tls = fps_tls_latest(watch->folder, watch->side, NULL);
    if (tls != NULL)
        fps_tls_close_distrusted(tls);
}

static void *keep_looking(void *data)
{
    fps_tls_watch *watch = data;
    while (g_async_queue_timeout_pop(watch->stop, PERIOD_SECONDS * FPS_US_PER_SECOND) == NULL)
        look(watch);
    return NULL;
}

fps_tls_watch *fps_tls_watch_start(const char *folder, enum fps_tls_side side)
{
    if (folder == NULL)
        return NULL;
    fps_tls_watch *watch = g_new(fps_tls_watch, 1);
    *watch = (fps_tls_watch){g_strdup(folder), side, .stop = g_async_queue_new()};
    look(watch);
    watch->thread = g_thread_new("certificate", keep_looking, watch);
    return watch;
}

void fps_tls_watch_stop(fps_tls_watch *watch)
{
    g_async_queue_push(watch->stop, watch);
    g_thread_join(watch->thread);
    g_async_queue_unref(watch->stop);
    g_free(watch->folder);
    g_free(watch);
}
