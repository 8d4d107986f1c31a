#include "server/federation/chamber.h"

#include "common/clock.h"
#include "proto/federation/circle.h"
#include "server/polls.h"

enum {
    TICK_MS = 100,
    PAUSE_MS = 50,
    MOST_IDLE_REPLIES = 256, /* at one height, before a peer is asked less often */
};

struct peer {
    fps_chamber *chamber;
    size_t index;
    GThread *reader, *fetcher;
};

struct fps_chamber {
    atomic_bool is_over;
    atomic_size_t fetchers; /* at work; they are the last to stop */
    _Atomic(const GError *) trouble;
    fps_circle *circle; /* NULL once the job has ended, and its tree is whole */
    GThread *clock;
    struct peer peers[FPS_MOST_REPLICAS];

    GMutex lock;
    GCond ticks, wants;
    fps_council *council;
    struct fps_polls inquiries;
    int64_t wake_us;
    bool is_closing;
};

/* All that follows runs with the lock held, but where it lets go of it. */

static bool answer(void *self, fps_request *request, bool last_chance)
{
    fps_council *council = ((fps_chamber *)self)->council;
    if (!fps_council_has_news(council, request->member, request->body) && !last_chance)
        return false;
    struct fps_tidings tidings = {0};
    fps_council_tell(council, request->member, request->body, &tidings);
    fps_request_reply(request, &tidings);
    fps_wire_clear(&fps_tidings_schema, &tidings);
    return true;
}

static void advance(fps_chamber *chamber)
{
    fps_council *council = chamber->council;
    int64_t wake_us = fps_council_advance(council);
    fps_polls_wake(&chamber->inquiries);
    if (wake_us < chamber->wake_us)
        g_cond_signal(&chamber->ticks);
    chamber->wake_us = wake_us;
    if (council->wants.count > 0 || fps_tree_is_over(council->tree))
        g_cond_broadcast(&chamber->wants);
    chamber->is_over = fps_tree_is_over(council->tree);
    chamber->trouble = council->trouble;
}

static bool is_sitting(const fps_chamber *chamber)
{
    return !chamber->is_closing && !chamber->is_over;
}

static void *keep_time(void *data)
{
    fps_chamber *chamber = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&chamber->lock);
    while (is_sitting(chamber)) {
        advance(chamber);
        int64_t now_us = g_get_monotonic_time();
        fps_polls_expire(&chamber->inquiries, now_us);
        g_cond_wait_until(
            &chamber->ticks, &chamber->lock,
            CLAMP(chamber->wake_us, now_us + FPS_US_PER_MS, now_us + TICK_MS * FPS_US_PER_MS));
    }
    return NULL;
}

static void *read_log(void *data)
{
    const struct peer *peer = data;
    fps_chamber *chamber = peer->chamber;
    uint64_t height = 0, idle = 0;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&chamber->lock);
    while (is_sitting(chamber)) {
        struct fps_inquiry inquiry = fps_council_ask(chamber->council, peer->index);
        struct fps_tidings tidings = {0};
        g_autoptr(GError) error = NULL;
        idle = inquiry.height == height ? idle : 0;
        height = inquiry.height;
        g_mutex_unlock(&chamber->lock);
        if (!fps_circle_inquire(chamber->circle, peer->index, fps_chamber_charter(chamber),
                                &inquiry, &tidings, &error) ||
            idle > MOST_IDLE_REPLIES)
            g_usleep(PAUSE_MS * FPS_US_PER_MS);
        g_mutex_lock(&chamber->lock);
        idle = fps_council_hear(chamber->council, peer->index, &tidings) ? 0 : idle + 1;
        fps_wire_clear(&fps_tidings_schema, &tidings);
        advance(chamber);
    }
    return NULL;
}

static void fetch(fps_chamber *chamber, struct fps_want want)
{
    struct fps_blob_order order = {fps_chamber_charter(chamber)->digest, want.digest,
                                   want.most_bytes, FPS_BULK_MS};
    g_mutex_unlock(&chamber->lock);
    g_autoptr(GBytes) blob = fps_circle_get(chamber->circle, want.peer, order, NULL);
    g_mutex_lock(&chamber->lock);
    fps_council_fetched(chamber->council, &want, blob);
    advance(chamber);
}

/* It goes on after the job has ended, until the tree is whole. */
static void *fetch_blobs(void *data)
{
    const struct peer *peer = data;
    fps_chamber *chamber = peer->chamber;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&chamber->lock);
    while (!chamber->is_closing) {
        const struct fps_want *want = fps_council_next_want(chamber->council, peer->index);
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

fps_chamber *fps_chamber_open(fps_council *council)
{
    fps_chamber *chamber = g_new0(fps_chamber, 1);
    chamber->council = council;
    chamber->inquiries = (struct fps_polls){answer, .self = chamber};
    chamber->is_over = fps_tree_is_over(council->tree);
    if (chamber->is_over && council->wants.count == 0)
        return chamber;
    chamber->circle = fps_circle_new(council->party);
    chamber->clock = g_thread_new("clock", keep_time, chamber);
    for (size_t r = 0; r < fps_party_replicas(council->party); r++) {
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

static void end_threads(fps_chamber *chamber)
{
    if (chamber->circle != NULL)
        fps_circle_close(chamber->circle);
    g_clear_pointer(&chamber->clock, g_thread_join);
    for (size_t r = 0; r < FPS_MOST_REPLICAS; r++) {
        g_clear_pointer(&chamber->peers[r].reader, g_thread_join);
        g_clear_pointer(&chamber->peers[r].fetcher, g_thread_join);
    }
    g_clear_pointer(&chamber->circle, fps_circle_free);
}

void fps_chamber_tidy(fps_chamber *chamber)
{
    if (chamber->is_over && chamber->fetchers == 0)
        end_threads(chamber);
}

void fps_chamber_close(fps_chamber *chamber)
{
    g_mutex_lock(&chamber->lock);
    chamber->is_closing = true;
    fps_polls_dismiss(&chamber->inquiries, FPS_UNREACHABLE, "the replica is stopping");
    g_cond_broadcast(&chamber->ticks);
    g_cond_broadcast(&chamber->wants);
    g_mutex_unlock(&chamber->lock);
    end_threads(chamber);
    fps_council_free(chamber->council);
    g_free(chamber);
}

const fps_charter *fps_chamber_charter(const fps_chamber *chamber)
{
    return chamber->council->tree->charter;
}

bool fps_chamber_is_over(const fps_chamber *chamber)
{
    return chamber->is_over;
}

const GError *fps_chamber_trouble(const fps_chamber *chamber)
{
    return chamber->trouble;
}

static void give_chunk(fps_chamber *chamber, fps_request *request)
{
    const struct fps_blob_request *asked = request->body;
    fps_council *council = chamber->council;
    /* Only a replica gets a site's statement. */
    bool may_have =
        request->member < council->accord.replicas || fps_tree_has(council->tree, &asked->digest);
    GBytes *blob = fps_digest_equal(&asked->digest, &asked->job)
                       ? fps_chamber_charter(chamber)->bytes
                   : may_have ? fps_council_blob(council, &asked->digest)
                              : NULL;
    if (blob == NULL || asked->offset > g_bytes_get_size(blob)) {
        fps_request_refuse(request, FPS_NOT_FOUND, "it has no such blob");
        return;
    }
    size_t size_bytes = g_bytes_get_size(blob);
    g_autoptr(GBytes) data = g_bytes_new_from_bytes(
        blob, asked->offset, MIN(size_bytes - asked->offset, FPS_CHUNK_BYTES));
    fps_request_reply(request,
                      &(struct fps_chunk){asked->digest, size_bytes, asked->offset, .data = data});
}

void fps_chamber_serve(fps_chamber *chamber, fps_request *request)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&chamber->lock);
    if (request->method == FPS_FEDERATION_GET) {
        give_chunk(chamber, request);
    } else if (request->method == FPS_FEDERATION_FOLLOW) {
        const struct fps_inquiry *inquiry = request->body;
        fps_polls_serve(&chamber->inquiries, request, MIN(inquiry->wait_ms, FPS_INQUIRY_MS));
    } else {
        GError *error = NULL;
        bool taken = fps_council_take(chamber->council, request->member, request->body, &error);
        fps_request_finish(request, NULL, error);
        if (taken)
            advance(chamber);
    }
}
