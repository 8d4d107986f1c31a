/* The subscribing side is an ordinary nng socket, which redials by itself. */
#include "proto/net/address.h"
#include "proto/net/transport_private.h"
#include "proto/wire/messages.h"

#include <nng/protocol/pubsub0/sub.h>
#include <nng/supplemental/tls/tls.h>

enum {
    REDIAL_MS = 200
};

struct fps_subscription {
    nng_socket socket;
    nng_dialer dialer;
    bool needs_tls;
};

fps_subscription *fps_subscription_new(const char *url)
{
    fps_subscription *subscription = g_new0(fps_subscription, 1);
    fps_nng_must(nng_sub0_open(&subscription->socket));
    nng_socket socket = subscription->socket;
    fps_nng_must(nng_socket_set_size(socket, NNG_OPT_RECVMAXSZ, FPS_MAX_MESSAGE_BYTES));
    fps_nng_must(nng_socket_set(socket, NNG_OPT_SUB_SUBSCRIBE, "", 0));
    fps_nng_must(nng_socket_set_ms(socket, NNG_OPT_RECONNMINT, REDIAL_MS));
    if (nng_dialer_create(&subscription->dialer, socket, url) != 0)
        return subscription;
    nng_dialer_set_bool(subscription->dialer, NNG_OPT_TCP_KEEPALIVE, true);
    subscription->needs_tls = fps_address_is_tls(url);
    if (!subscription->needs_tls)
        nng_dialer_start(subscription->dialer, NNG_FLAG_NONBLOCK);
    return subscription;
}

static char *read_file(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

void fps_subscription_use_tls(fps_subscription *subscription, const char *tls_dir)
{
    if (!subscription->needs_tls || tls_dir == NULL)
        return;
    g_autofree char *authority = read_file(tls_dir, FPS_TLS_AUTHORITY);
    g_autofree char *certificate = read_file(tls_dir, FPS_TLS_CERTIFICATE);
    g_autofree char *key = read_file(tls_dir, FPS_TLS_KEY);
    nng_tls_config *config;
    fps_nng_must(nng_tls_config_alloc(&config, NNG_TLS_MODE_CLIENT));
    if (nng_tls_config_server_name(config, FPS_TLS_SERVER_NAME) == 0 &&
        nng_tls_config_ca_chain(config, authority, NULL) == 0 &&
        nng_tls_config_own_cert(config, certificate, key, NULL) == 0 &&
        nng_dialer_set_ptr(subscription->dialer, NNG_OPT_TLS_CONFIG, config) == 0)
        nng_dialer_start(subscription->dialer, NNG_FLAG_NONBLOCK);
    nng_tls_config_free(config);
}

GBytes *fps_subscription_next(fps_subscription *subscription, int timeout_ms)
{
    nng_msg *message;
    fps_nng_must(nng_socket_set_ms(subscription->socket, NNG_OPT_RECVTIMEO, timeout_ms));
    if (nng_recvmsg(subscription->socket, &message, 0) != 0)
        return NULL;
    return g_bytes_new_with_free_func(nng_msg_body(message), nng_msg_len(message),
                                      (GDestroyNotify)nng_msg_free, message);
}

static void *close_subscription(void *data)
{
    g_autofree fps_subscription *subscription = data;
    nng_close(subscription->socket);
    return NULL;
}

/* nng_close never returns if it falls between a message's length and its body, so it runs on a
 * detached thread. */
void fps_subscription_free(fps_subscription *subscription)
{
    g_thread_unref(g_thread_new("sub-close", close_subscription, subscription));
}
