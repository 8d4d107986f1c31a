#include "server/federation/replica_threads.h"

#include "common/base/clock.h"
#include "proto/federation/replica_set.h"
#include "server/long_poll.h"

enum {
    TICK_MS = 100,
    PAUSE_MS = 50,
    MAX_IDLE_REPLIES = 256, /* at one height, before a peer is asked less often */
};

struct peer {
    fps_replica_threads *chamber;
    size_t index;
    GThread *reader, *fetcher;
};

struct fps_replica_threads {
    atomic_bool is_over;
    atomic_size_t fetchers; /* at work; they are the last to stop */
    _Atomic(const GError *) trouble;
    fps_replica_set *circle; /* NULL once the job has ended, and its tree is whole */
    GThread *clock;
    struct peer peers[FPS_MAX_REPLICAS];

    GMutex lock;
    GCond ticks, wants;
    fps_replica_job *council;
    struct fps_long_polls inquiries;
    int64_t wake_us;
    bool is_closing;
};

/* All that follows runs with the lock held, but where it lets go of it. */

static bool answer(void *self, fps_request *request, bool last_chance)
{
    fps_replica_job *council = ((fps_replica_threads *)self)->council;
    if (!fps_replica_job_should_reply(council, request->member, request->body) && !last_chance)
        return false;
    struct fps_follow_reply tidings = {0};
    fps_replica_job_fill_reply(council, request->member, request->body, &tidings);
    fps_request_reply(request, &tidings);
    fps_wire_clear(&fps_follow_reply_schema, &tidings);
    return true;
}

static void advance(fps_replica_threads *chamber)
{
    fps_replica_job *council = chamber->council;
    int64_t wake_us = fps_replica_job_advance(council);
    fps_long_polls_wake(&chamber->inquiries);
    if (wake_us < chamber->wake_us)
        g_cond_signal(&chamber->ticks);
    chamber->wake_us = wake_us;
    if (council->wants.count > 0 || fps_tree_is_over(council->tree))
        g_cond_broadcast(&chamber->wants);
    chamber->is_over = fps_tree_is_over(council->tree);
    chamber->trouble = council->trouble;
}

static bool is_sitting(const fps_replica_threads *chamber)
{
    return !chamber->is_closing && !chamber->is_over;
}

static void *keep_time(void *data)
{
    fps_replica_threads *chamber = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&chamber->lock);
    while (is_sitting(chamber)) {
        advance(chamber);
        int64_t now_us = g_get_monotonic_time();
        fps_long_polls_expire(&chamber->inquiries, now_us);
        g_cond_wait_until(
            &chamber->ticks, &chamber->lock,
            CLAMP(chamber->wake_us, now_us + FPS_US_PER_MS, now_us + TICK_MS * FPS_US_PER_MS));
    }
    return NULL;
}

static void *read_log(void *data)
{
    const struct peer *peer = data;
    fps_replica_threads *chamber = peer->chamber;
    uint64_t height = 0, idle = 0;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&chamber->lock);
    while (is_sitting(chamber)) {
        struct fps_follow_request inquiry =
            fps_replica_job_next_request(chamber->council, peer->index);
        struct fps_follow_reply tidings = {0};
        g_autoptr(GError) error = NULL;
        idle = inquiry.height == height ? idle : 0;
        height = inquiry.height;
        g_mutex_unlock(&chamber->lock);
        if (!fps_replica_set_follow(chamber->circle, peer->index,
                                    fps_replica_threads_signed_job(chamber), &inquiry, &tidings,
                                    &error) ||
            idle > MAX_IDLE_REPLIES)
            g_usleep(PAUSE_MS * FPS_US_PER_MS);
        g_mutex_lock(&chamber->lock);
        idle =
            fps_replica_job_receive_reply(chamber->council, peer->index, &tidings) ? 0 : idle + 1;
        fps_wire_clear(&fps_follow_reply_schema, &tidings);
        advance(chamber);
    }
    return NULL;
}

static void fetch(fps_replica_threads *chamber, struct fps_download want)
{
    struct fps_blob_fetch order = {fps_replica_threads_signed_job(chamber)->digest, want.digest,
                                   want.most_bytes, FPS_BULK_MS};
    g_mutex_unlock(&chamber->lock);
    g_autoptr(GBytes) blob = fps_replica_set_get(chamber->circle, want.peer, order, NULL);
    g_mutex_lock(&chamber->lock);
    fps_replica_job_downloaded(chamber->council, &want, blob);
    advance(chamber);
}

/* It goes on after the job has ended, until the tree is whole. */
static void *fetch_blobs(void *data)
{
    const struct peer *peer = data;
    fps_replica_threads *chamber = peer->chamber;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&chamber->lock);
    while (!chamber->is_closing) {
        const struct fps_download *want =
            fps_replica_job_next_download(chamber->council, peer->index);
        if (want == NULL && chamber->is_over) {
            fps_client_close(chamber->circle->clients[peer->index]);
            break;
        }
        if (want == NULL)
            g_cond_wait(&chamber->wants, &chamber->lock);
        else if (want->due_us > g_get_monotonic_time())
            g_cond_wait_until(&chamber->wants, &chamber->lock, want->due_us);
        else
            fetch(chamber, *want);
    }
    chamber->fetchers--;
    return NULL;
}

fps_replica_threads *fps_replica_threads_open(fps_replica_job *council)
{
    fps_replica_threads *chamber = g_new0(fps_replica_threads, 1);
    chamber->council = council;
    chamber->inquiries = (struct fps_long_polls){answer, .self = chamber};
    chamber->is_over = fps_tree_is_over(council->tree);
    if (chamber->is_over && council->wants.count == 0)
        return chamber;
    chamber->circle = fps_replica_set_new(council->party);
    chamber->clock = g_thread_new("clock", keep_time, chamber);
    for (size_t r = 0; r < fps_local_member_replicas(council->party); r++) {
        struct peer *peer = &chamber->peers[r];
        *peer = (struct peer){chamber, .index = r};
        if (r == council->party->self)
            continue;
        chamber->fetchers++;
        peer->reader = g_thread_new("gossip", read_log, peer);
        peer->fetcher = g_thread_new("fetch", fetch_blobs, peer);
    }
    return chamber;
}

static void end_threads(fps_replica_threads *chamber)
{
    if (chamber->circle != NULL)
        fps_replica_set_close(chamber->circle);
    g_clear_pointer(&chamber->clock, g_thread_join);
    for (size_t r = 0; r < FPS_MAX_REPLICAS; r++) {
        g_clear_pointer(&chamber->peers[r].reader, g_thread_join);
        g_clear_pointer(&chamber->peers[r].fetcher, g_thread_join);
    }
    g_clear_pointer(&chamber->circle, fps_replica_set_free);
}

void fps_replica_threads_reap(fps_replica_threads *chamber)
{
    if (chamber->is_over && chamber->fetchers == 0)
        end_threads(chamber);
}

void fps_replica_threads_close(fps_replica_threads *chamber)
{
    g_mutex_lock(&chamber->lock);
    chamber->is_closing = true;
    fps_long_polls_refuse_all(&chamber->inquiries, FPS_UNREACHABLE, "the replica is stopping");
    g_cond_broadcast(&chamber->ticks);
    g_cond_broadcast(&chamber->wants);
    g_mutex_unlock(&chamber->lock);
    end_threads(chamber);
    fps_replica_job_free(chamber->council);
    g_free(chamber);
}

const fps_signed_job *fps_replica_threads_signed_job(const fps_replica_threads *chamber)
{
    return chamber->council->tree->charter;
}

bool fps_replica_threads_is_over(const fps_replica_threads *chamber)
{
    return chamber->is_over;
}

const GError *fps_replica_threads_error(const fps_replica_threads *chamber)
{
    return chamber->trouble;
}

static void give_chunk(fps_replica_threads *chamber, fps_request *request)
{
    const struct fps_blob_request *asked = request->body;
    fps_replica_job *council = chamber->council;
    /* Only a replica gets a site's statement. */
    bool may_have =
        request->member < council->accord.replicas || fps_tree_has(council->tree, &asked->digest);
    GBytes *blob = fps_digest_equal(&asked->digest, &asked->job)
                       ? fps_replica_threads_signed_job(chamber)->bytes
                   : may_have ? fps_replica_job_blob(council, &asked->digest)
                              : NULL;
    if (blob == NULL || asked->offset > g_bytes_get_size(blob)) {
        fps_request_refuse(request, FPS_NOT_FOUND, "it has no such blob");
        return;
    }
    size_t size_bytes = g_bytes_get_size(blob);
    g_autoptr(GBytes) data = g_bytes_new_from_bytes(
        blob, asked->offset, MIN(size_bytes - asked->offset, FPS_MAX_PAYLOAD_BYTES));
    fps_request_reply(
        request, &(struct fps_blob_chunk){asked->digest, size_bytes, asked->offset, .data = data});
}

void fps_replica_threads_serve(fps_replica_threads *chamber, fps_request *request)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&chamber->lock);
    if (request->method == FPS_FEDERATION_GET) {
        give_chunk(chamber, request);
    } else if (request->method == FPS_FEDERATION_FOLLOW) {
        const struct fps_follow_request *inquiry = request->body;
        fps_long_polls_serve(&chamber->inquiries, request,
                             MIN(inquiry->wait_ms, FPS_FOLLOW_WAIT_MS));
    } else {
        GError *error = NULL;
        bool taken = fps_replica_job_receive_statement(chamber->council, request->member,
                                                       request->body, &error);
        fps_request_finish(request, NULL, error);
        if (taken)
            advance(chamber);
    }
}
