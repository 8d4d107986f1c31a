#include "common/base/log.h"
#include "proto/net/address.h"
#include "proto/net/transport_private.h"

#include <netinet/in.h>
#include <string.h>
#include <sys/stat.h>

enum {
    REST_MS = 50 /* after a failure to accept, as when descriptors have run out */
};

struct fps_listener {
    char *url;
    fps_tls *tls;
    nng_stream_listener *listener;
    nng_aio *aio;
    fps_accept_fn *enter;
    void *self;
    bool resting, complained;
};

/* An IPv6 host can have a whole /64 to itself. */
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

static void let_in(const fps_listener *door, nng_stream *stream)
{
    struct fps_accepted_stream entrant = {
        stream, door->tls, .peer = {.over_ipc = fps_address_path(door->url) != NULL, .uid = -1}};
    uint64_t uid = 0;
    if (!entrant.peer.over_ipc)
        entrant.origin = origin_of(stream);
    else if (nng_stream_get_uint64(stream, NNG_OPT_IPC_PEER_UID, &uid) == 0)
        entrant.peer.uid = (int64_t)uid;
    door->enter(door->self, &entrant);
}

/* No failure ends the accepting. Only stopping the aio does. */
static void on_accept(void *data)
{
    fps_listener *door = data;
    int result = nng_aio_result(door->aio);
    if (result == 0 && !door->resting)
        let_in(door, nng_aio_get_output(door->aio, 0));
    if (result == NNG_ENOFILES && !door->complained) {
        fps_log("%s: out of file descriptors, so callers must wait; raise ulimit -n", door->url);
        door->complained = true;
    }
    door->resting = result != 0;
    if (door->resting)
        nng_sleep_aio(REST_MS, door->aio);
    else
        nng_stream_listener_accept(door->listener, door->aio);
}

static int start_listening(fps_listener *door, const char *url, int mode)
{
    int result = nng_stream_listener_alloc(&door->listener, fps_address_without_tls(url));
    if (result != 0)
        return result;
    if (fps_address_path(url) != NULL) {
        fps_nng_must(nng_stream_listener_set_int(door->listener, NNG_OPT_IPC_PERMISSIONS, mode));
    } else {
        fps_nng_must(nng_stream_listener_set_bool(door->listener, NNG_OPT_TCP_NODELAY, true));
        fps_nng_must(nng_stream_listener_set_bool(door->listener, NNG_OPT_TCP_KEEPALIVE, true));
    }
    return nng_stream_listener_listen(door->listener);
}

static bool set_up(fps_listener *door, const char *url, int mode, const char *tls_dir,
                   GError **error)
{
    /* nng would delete such a file, taking it for a stale socket. */
    const char *path = fps_address_path(url);
    struct stat info;
    if (path != NULL && lstat(path, &info) == 0 && !S_ISSOCK(info.st_mode))
        return fps_fail(error, FPS_CONFLICT, "it exists and is not a socket");
    if (fps_address_is_tls(url) && tls_dir == NULL)
        return fps_fail(error, FPS_INVALID, "tls+tcp needs a certificate");
    if (fps_address_is_tls(url) &&
        (door->tls = fps_tls_load(tls_dir, FPS_TLS_LISTENS, error)) == NULL)
        return false;
    int result = start_listening(door, url, mode);
    if (result != 0)
        return fps_fail(error, result == NNG_EADDRINUSE ? FPS_CONFLICT : FPS_FAILED, "%s",
                        nng_strerror(result));
    int bound = 0;
    nng_stream_listener_get_int(door->listener, NNG_OPT_TCP_BOUND_PORT, &bound);
    door->url = fps_address_with_port(url, bound);
    return true;
}

fps_listener *fps_listener_new(const char *url, int mode, const char *tls_dir, GError **error)
{
    fps_listener *door = g_new0(fps_listener, 1);
    if (set_up(door, url, mode, tls_dir, error))
        return door;
    g_prefix_error(error, "cannot listen on %s: ", url);
    fps_listener_free(door);
    return NULL;
}

const char *fps_listener_url(const fps_listener *door)
{
    return door->url;
}

void fps_listener_start(fps_listener *door, fps_accept_fn *enter, void *self)
{
    door->enter = enter;
    door->self = self;
    fps_nng_must(nng_aio_alloc(&door->aio, on_accept, door));
    nng_stream_listener_accept(door->listener, door->aio);
}

void fps_listener_free(fps_listener *door)
{
    if (door->aio != NULL) {
        nng_aio_stop(door->aio);
        nng_aio_free(door->aio);
    }
    if (door->listener != NULL) {
        nng_stream_listener_close(door->listener);
        nng_stream_listener_free(door->listener);
    }
    g_clear_pointer(&door->tls, fps_tls_unref);
    g_free(door->url);
    g_free(door);
}
