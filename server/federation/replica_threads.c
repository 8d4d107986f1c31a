#include "server/federation/replica_threads.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "proto/federation/replica_set.h"
#include "server/long_poll.h"

enum {
    TICK_MS = 100,
    PAUSE_MS = 50,
    MAX_IDLE_REPLIES = 256, /* at one height, before a peer is asked less often */
};

struct peer {
    fps_replica_threads *threads;
    size_t index;
    GThread *reader, *fetcher;
    bool is_refused; /* only the reader uses this */
};

struct fps_replica_threads {
    atomic_bool is_over;
    atomic_size_t fetchers; /* still running; they are the last to stop */
    _Atomic(const GError *) error;
    fps_replica_set *replicas; /* NULL once the job has ended and its tree is complete */
    GThread *timer;
    struct peer peers[FPS_MAX_REPLICAS];

    GMutex lock;
    GCond timer_changed, downloads_changed;
    fps_replica_job *replica_job;
    struct fps_long_polls follow_polls;
    int64_t wake_us;
    bool is_closing;
};

/* The functions below run with the lock held, except where they release it. */

static bool answer(void *self, fps_request *request, bool last_chance)
{
    fps_replica_job *replica_job = ((fps_replica_threads *)self)->replica_job;
    if (!fps_replica_job_should_reply(replica_job, request->caller.member, request->body) &&
        !last_chance)
        return false;
    struct fps_follow_reply follow_reply = {0};
    fps_replica_job_fill_reply(replica_job, request->caller.member, request->body, &follow_reply);
    fps_request_reply(request, &follow_reply);
    fps_wire_clear(&fps_follow_reply_schema, &follow_reply);
    return true;
}

static void advance(fps_replica_threads *threads)
{
    fps_replica_job *replica_job = threads->replica_job;
    int64_t wake_us = fps_replica_job_advance(replica_job);
    fps_long_polls_wake(&threads->follow_polls);
    if (wake_us < threads->wake_us)
        g_cond_signal(&threads->timer_changed);
    threads->wake_us = wake_us;
    if (replica_job->downloads.count > 0 || fps_tree_is_over(replica_job->tree))
        g_cond_broadcast(&threads->downloads_changed);
    threads->is_over = fps_tree_is_over(replica_job->tree);
    threads->error = replica_job->error;
}

static bool is_running(const fps_replica_threads *threads)
{
    return !threads->is_closing && !threads->is_over;
}

static void *run_timer(void *data)
{
    fps_replica_threads *threads = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&threads->lock);
    while (is_running(threads)) {
        advance(threads);
        int64_t now_us = g_get_monotonic_time();
        fps_long_polls_expire(&threads->follow_polls, now_us);
        g_cond_wait_until(
            &threads->timer_changed, &threads->lock,
            CLAMP(threads->wake_us, now_us + FPS_US_PER_MS, now_us + TICK_MS * FPS_US_PER_MS));
    }
    return NULL;
}

/* A peer that is down needs no word, but a wrong certificate or key lasts until someone acts. */
static void log_refusal_once(struct peer *peer, const GError *error)
{
    bool is_refused = fps_error_status(error) == FPS_DENIED;
    if (is_refused && !peer->is_refused)
        fps_log("replica %s: %s",
                peer->threads->replicas->local_member->members.all.at[peer->index].name,
                error->message);
    peer->is_refused = is_refused;
}

static void *read_log(void *data)
{
    struct peer *peer = data;
    fps_replica_threads *threads = peer->threads;
    uint64_t height = 0, idle = 0;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&threads->lock);
    while (is_running(threads)) {
        struct fps_follow_request follow_request =
            fps_replica_job_next_request(threads->replica_job, peer->index);
        struct fps_follow_reply follow_reply = {0};
        g_autoptr(GError) error = NULL;
        idle = follow_request.height == height ? idle : 0;
        height = follow_request.height;
        g_mutex_unlock(&threads->lock);
        if (!fps_replica_set_follow(threads->replicas, peer->index,
                                    fps_replica_threads_signed_job(threads), &follow_request,
                                    &follow_reply, &error) ||
            idle > MAX_IDLE_REPLIES)
            g_usleep(PAUSE_MS * FPS_US_PER_MS);
        log_refusal_once(peer, error);
        g_mutex_lock(&threads->lock);
        idle = fps_replica_job_receive_reply(threads->replica_job, peer->index, &follow_reply)
                   ? 0
                   : idle + 1;
        fps_wire_clear(&fps_follow_reply_schema, &follow_reply);
        advance(threads);
    }
    return NULL;
}

static void fetch(fps_replica_threads *threads, struct fps_download download)
{
    struct fps_blob_fetch request = {fps_replica_threads_signed_job(threads)->digest,
                                     download.digest, download.max_bytes, FPS_BULK_MS};
    g_mutex_unlock(&threads->lock);
    g_autoptr(GBytes) blob = fps_replica_set_get(threads->replicas, download.peer, request, NULL);
    g_mutex_lock(&threads->lock);
    fps_replica_job_downloaded(threads->replica_job, &download, blob);
    advance(threads);
}

/* Goes on after the job has ended, until the tree is complete. */
static void *fetch_blobs(void *data)
{
    const struct peer *peer = data;
    fps_replica_threads *threads = peer->threads;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&threads->lock);
    while (!threads->is_closing) {
        const struct fps_download *download =
            fps_replica_job_next_download(threads->replica_job, peer->index);
        if (download == NULL && threads->is_over) {
            fps_client_close(threads->replicas->clients[peer->index]);
            break;
        }
        if (download == NULL)
            g_cond_wait(&threads->downloads_changed, &threads->lock);
        else if (download->due_us > g_get_monotonic_time())
            g_cond_wait_until(&threads->downloads_changed, &threads->lock, download->due_us);
        else
            fetch(threads, *download);
    }
    threads->fetchers--;
    return NULL;
}

fps_replica_threads *fps_replica_threads_open(fps_replica_job *replica_job)
{
    fps_replica_threads *threads = g_new0(fps_replica_threads, 1);
    threads->replica_job = replica_job;
    threads->follow_polls = (struct fps_long_polls){answer, .self = threads};
    threads->is_over = fps_tree_is_over(replica_job->tree);
    if (threads->is_over && replica_job->downloads.count == 0)
        return threads;
    threads->replicas = fps_replica_set_new(replica_job->local_member);
    threads->timer = g_thread_new("timer", run_timer, threads);
    for (size_t r = 0; r < fps_local_member_replicas(replica_job->local_member); r++) {
        struct peer *peer = &threads->peers[r];
        *peer = (struct peer){threads, .index = r};
        if (r == replica_job->local_member->self)
            continue;
        threads->fetchers++;
        peer->reader = g_thread_new("gossip", read_log, peer);
        peer->fetcher = g_thread_new("fetch", fetch_blobs, peer);
    }
    return threads;
}

static void end_threads(fps_replica_threads *threads)
{
    if (threads->replicas != NULL)
        fps_replica_set_close(threads->replicas);
    g_clear_pointer(&threads->timer, g_thread_join);
    for (size_t r = 0; r < FPS_MAX_REPLICAS; r++) {
        g_clear_pointer(&threads->peers[r].reader, g_thread_join);
        g_clear_pointer(&threads->peers[r].fetcher, g_thread_join);
    }
    g_clear_pointer(&threads->replicas, fps_replica_set_free);
}

void fps_replica_threads_reap(fps_replica_threads *threads)
{
    if (threads->is_over && threads->fetchers == 0)
        end_threads(threads);
}

void fps_replica_threads_close(fps_replica_threads *threads)
{
    g_mutex_lock(&threads->lock);
    threads->is_closing = true;
    fps_long_polls_refuse_all(&threads->follow_polls, FPS_UNREACHABLE, "the replica is stopping");
    g_cond_broadcast(&threads->timer_changed);
    g_cond_broadcast(&threads->downloads_changed);
    g_mutex_unlock(&threads->lock);
    end_threads(threads);
    fps_replica_job_free(threads->replica_job);
    g_free(threads);
}

const fps_signed_job *fps_replica_threads_signed_job(const fps_replica_threads *threads)
{
    return threads->replica_job->tree->signed_job;
}

bool fps_replica_threads_is_over(const fps_replica_threads *threads)
{
    return threads->is_over;
}

const GError *fps_replica_threads_error(const fps_replica_threads *threads)
{
    return threads->error;
}

static void serve_blob_chunk(fps_replica_threads *threads, fps_request *request)
{
    const struct fps_blob_request *asked = request->body;
    fps_replica_job *replica_job = threads->replica_job;
    /* Only a replica gets a site's statement. */
    bool may_have = request->caller.member < replica_job->tendermint.replicas ||
                    fps_tree_has(replica_job->tree, &asked->digest);
    GBytes *blob = fps_digest_equal(&asked->digest, &asked->job)
                       ? fps_replica_threads_signed_job(threads)->bytes
                   : may_have ? fps_replica_job_blob(replica_job, &asked->digest)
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

void fps_replica_threads_serve(fps_replica_threads *threads, fps_request *request)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&threads->lock);
    if (request->method == FPS_FEDERATION_GET) {
        serve_blob_chunk(threads, request);
    } else if (request->method == FPS_FEDERATION_FOLLOW) {
        const struct fps_follow_request *follow_request = request->body;
        fps_long_polls_serve(&threads->follow_polls, request,
                             MIN(follow_request->wait_ms, FPS_FOLLOW_WAIT_MS));
    } else {
        GError *error = NULL;
        bool taken = fps_replica_job_receive_statement(threads->replica_job, request->caller.member,
                                                       request->body, &error);
        fps_request_finish(request, NULL, error);
        if (taken)
            advance(threads);
    }
}
