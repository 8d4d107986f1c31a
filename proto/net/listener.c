/* The listener for ipc, tcp and TLS addresses: binds one address and accepts its connections. */
#include "common/base/log.h"
#include "proto/net/address.h"
#include "proto/net/transport_private.h"

#include <netinet/in.h>
#include <string.h>
#include <sys/stat.h>

enum {
    BACKOFF_MS = 50 /* after a failure to accept, as when descriptors have run out */
};

struct fps_listener {
    char *url;
    char *tls_dir; /* or NULL */
    nng_stream_listener *listener;
    nng_aio *aio;
    fps_accept_fn *on_accept;
    void *self;
    bool backing_off, warned;
};

/* Identifies the remote host: by its IPv4 address, or by its IPv6 /64, which one host can own. */
static uint64_t origin_of(nng_stream *stream)
{
    nng_sockaddr remote;
    if (nng_stream_get_addr(stream, NNG_OPT_REMADDR, &remote) != 0)
        return 0;
    if (remote.s_family == NNG_AF_INET)
        return remote.s_in.sa_addr;
    struct in6_addr address;
    memcpy(&address, remote.s_in6.sa_addr, sizeof address);
    uint64_t halves[2];
    memcpy(halves, &address, sizeof halves);
    return halves[IN6_IS_ADDR_V4MAPPED(&address) ? 1 : 0];
}

static void hand_over(const fps_listener *listener, nng_stream *stream)
{
    g_autoptr(fps_tls) tls =
        listener->tls_dir != NULL ? fps_tls_for_listener(listener->tls_dir) : NULL;
    g_assert(tls != NULL || listener->tls_dir == NULL);
    struct fps_accepted_stream accepted = {
        stream, tls, .peer = {.over_ipc = fps_address_path(listener->url) != NULL, .uid = -1}};
    uint64_t uid = 0;
    if (!accepted.peer.over_ipc)
        accepted.origin = origin_of(stream);
    else if (nng_stream_get_uint64(stream, NNG_OPT_IPC_PEER_UID, &uid) == 0)
        accepted.peer.uid = (int64_t)uid;
    listener->on_accept(listener->self, &accepted);
}

/* Accepting resumes after any failure. Only stopping the aio ends it. */
static void on_accept_done(void *data)
{
    fps_listener *listener = data;
    int result = nng_aio_result(listener->aio);
    if (result == 0 && !listener->backing_off)
        hand_over(listener, nng_aio_get_output(listener->aio, 0));
    if (result == NNG_ENOFILES && !listener->warned) {
        fps_log("%s: out of file descriptors, so callers must wait; raise ulimit -n",
                listener->url);
        listener->warned = true;
    }
    listener->backing_off = result != 0;
    if (listener->backing_off)
        nng_sleep_aio(BACKOFF_MS, listener->aio);
    else
        nng_stream_listener_accept(listener->listener, listener->aio);
}

static int start_listening(fps_listener *listener, const char *url, int mode)
{
    int result = nng_stream_listener_alloc(&listener->listener, fps_address_without_tls(url));
    if (result != 0)
        return result;
    if (fps_address_path(url) != NULL) {
        fps_nng_must(
            nng_stream_listener_set_int(listener->listener, NNG_OPT_IPC_PERMISSIONS, mode));
    } else {
        fps_nng_must(nng_stream_listener_set_bool(listener->listener, NNG_OPT_TCP_NODELAY, true));
        fps_nng_must(nng_stream_listener_set_bool(listener->listener, NNG_OPT_TCP_KEEPALIVE, true));
    }
    return nng_stream_listener_listen(listener->listener);
}

static bool set_up(fps_listener *listener, const char *url, int mode, const char *tls_dir,
                   GError **error)
{
    /* nng would delete such a file, taking it for a stale socket. */
    const char *path = fps_address_path(url);
    struct stat info;
    if (path != NULL && lstat(path, &info) == 0 && !S_ISSOCK(info.st_mode))
        return fps_fail(error, FPS_CONFLICT, "it exists and is not a socket");
    if (fps_address_is_tls(url) && tls_dir == NULL)
        return fps_fail(error, FPS_INVALID, "tls+tcp needs a certificate");
    listener->tls_dir = fps_address_is_tls(url) ? g_canonicalize_filename(tls_dir, NULL) : NULL;
    if (listener->tls_dir != NULL && !fps_tls_check(tls_dir, FPS_TLS_LISTENS, error))
        return false;
    int result = start_listening(listener, url, mode);
    if (result != 0)
        return fps_fail(error, result == NNG_EADDRINUSE ? FPS_CONFLICT : FPS_FAILED, "%s",
                        nng_strerror(result));
    int bound = 0;
    nng_stream_listener_get_int(listener->listener, NNG_OPT_TCP_BOUND_PORT, &bound);
    listener->url = fps_address_with_port(url, bound);
    return true;
}

fps_listener *fps_listener_new(const char *url, int mode, const char *tls_dir, GError **error)
{
    fps_listener *listener = g_new0(fps_listener, 1);
    if (set_up(listener, url, mode, tls_dir, error))
        return listener;
    g_prefix_error(error, "cannot listen on %s: ", url);
    fps_listener_free(listener);
    return NULL;
}

const char *fps_listener_url(const fps_listener *listener)
{
    return listener->url;
}

void fps_listener_start(fps_listener *listener, fps_accept_fn *on_accept, void *self)
{
    listener->on_accept = on_accept;
    listener->self = self;
    fps_nng_must(nng_aio_alloc(&listener->aio, on_accept_done, listener));
    nng_stream_listener_accept(listener->listener, listener->aio);
}

void fps_listener_free(fps_listener *listener)
{
    if (listener->aio != NULL) {
        nng_aio_stop(listener->aio);
        nng_aio_free(listener->aio);
    }
    if (listener->listener != NULL) {
        nng_stream_listener_close(listener->listener);
        nng_stream_listener_free(listener->listener);
    }
    g_free(listener->tls_dir);
    g_free(listener->url);
    g_free(listener);
}
