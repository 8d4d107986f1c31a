/* The subscribing side: a thread keeps one connection dialled, and its messages wait in a queue. */
#include "common/base/clock.h"
#include "proto/net/address.h"
#include "proto/net/transport_private.h"

enum {
    REDIAL_MS = 200,
    MAX_WAITING_MESSAGES = 128, /* then the oldest is dropped */
};

struct fps_subscription {
    char *url, *tls_dir;
    GThread *thread; /* NULL until dialling starts */

    GMutex lock;
    GCond changed;
    GQueue messages;
    fps_dialer *dialer; /* or NULL, between connections */
    bool ended;         /* the dialer's connection */
    bool closed;
};

static void on_message(void *self, G_GNUC_UNUSED uint32_t id, GBytes *message)
{
    fps_subscription *subscription = self;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&subscription->lock);
    if (subscription->messages.length == MAX_WAITING_MESSAGES)
        g_bytes_unref(g_queue_pop_head(&subscription->messages));
    g_queue_push_tail(&subscription->messages, message);
    g_cond_broadcast(&subscription->changed);
}

static void on_ended(void *self, G_GNUC_UNUSED const GError *cause)
{
    fps_subscription *subscription = self;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&subscription->lock);
    subscription->ended = true;
    g_cond_broadcast(&subscription->changed);
}

/* Dials, and blocks for as long as the connection lasts. Called with the lock held, which it
 * releases meanwhile. */
static void connect_once(fps_subscription *subscription)
{
    static const struct fps_connection_hooks hooks = {.message = on_message, .ended = on_ended};
    fps_dialer *dialer = subscription->dialer = fps_dialer_new(FPS_SUB, &hooks, subscription);
    subscription->ended = false;
    g_mutex_unlock(&subscription->lock);
    bool connected = fps_dialer_connect(dialer, subscription->url, subscription->tls_dir, NULL);
    g_mutex_lock(&subscription->lock);
    while (connected && !subscription->ended)
        g_cond_wait(&subscription->changed, &subscription->lock);
    subscription->dialer = NULL;
    fps_dialer_free(dialer);
}

static void *keep_connected(void *data)
{
    fps_subscription *subscription = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&subscription->lock);
    while (!subscription->closed) {
        int64_t next_us = g_get_monotonic_time() + REDIAL_MS * FPS_US_PER_MS;
        connect_once(subscription);
        while (!subscription->closed &&
               g_cond_wait_until(&subscription->changed, &subscription->lock, next_us))
            ;
    }
    return NULL;
}

fps_subscription *fps_subscription_new(const char *url)
{
    fps_subscription *subscription = g_new0(fps_subscription, 1);
    subscription->url = g_strdup(url);
    if (!fps_address_is_tls(url))
        subscription->thread = g_thread_new("subscription", keep_connected, subscription);
    return subscription;
}

void fps_subscription_use_tls(fps_subscription *subscription, const char *tls_dir)
{
    if (subscription->thread != NULL || tls_dir == NULL)
        return;
    subscription->tls_dir = g_strdup(tls_dir);
    subscription->thread = g_thread_new("subscription", keep_connected, subscription);
}

GBytes *fps_subscription_next(fps_subscription *subscription, int timeout_ms)
{
    int64_t until_us = g_get_monotonic_time() + timeout_ms * FPS_US_PER_MS;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&subscription->lock);
    while (subscription->messages.length == 0 &&
           g_cond_wait_until(&subscription->changed, &subscription->lock, until_us))
        ;
    return g_queue_pop_head(&subscription->messages);
}

void fps_subscription_free(fps_subscription *subscription)
{
    g_mutex_lock(&subscription->lock);
    subscription->closed = true;
    if (subscription->dialer != NULL)
        fps_dialer_close(subscription->dialer);
    g_cond_broadcast(&subscription->changed);
    g_mutex_unlock(&subscription->lock);
    g_clear_pointer(&subscription->thread, g_thread_join);
    g_queue_clear_full(&subscription->messages, (GDestroyNotify)g_bytes_unref);
    g_free(subscription->url);
    g_free(subscription->tls_dir);
    g_free(subscription);
}
