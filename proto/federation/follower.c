#include "proto/federation/follower.h"

#include "common/base/clock.h"

enum {
    PAUSE_MS = 50, /* after a call that made no progress */
    FIRST_RESEND_MS = 4,
    FIRST_FETCH_MS = 2000, /* doubles, in case it is the link that is slow */
};

/* The connection to one replica. It has two threads, so that a long poll delays no statement. */
struct peer {
    fps_follower *follower;
    size_t replica;
    GThread *poll_thread, *send_thread;
    GError *error; /* of the last follow request */
    bool reached, has_caught_up;
    uint64_t height, answered, present; /* as the replica claims */
    bool lacks_statement;               /* the replica lacks our statement */
};

struct fps_follower {
    fps_replica_set *replica_set;
    size_t replicas;
    int64_t fetch_us[FPS_MAX_REPLICAS]; /* how long the last fetch from each took */
    atomic_bool advanced;

    GMutex lock;
    GCond changed, statement_changed;
    fps_tree *tree;
    GError *stop_error; /* the follower was closed, or the disk has failed */
    struct fps_signed_msg msg;
    GBytes *subject;
    int64_t statement_us;
    struct peer peers[FPS_MAX_REPLICAS];
};

static void stop(fps_follower *follower, const GError *why)
{
    if (follower->stop_error == NULL)
        follower->stop_error = g_error_copy(why);
    follower->advanced = true;
    g_cond_broadcast(&follower->changed);
    g_cond_broadcast(&follower->statement_changed);
}

/* With the lock held. */
static void pause_for(fps_follower *follower, int64_t ms)
{
    int64_t until_us = g_get_monotonic_time() + ms * FPS_US_PER_MS;
    while (follower->stop_error == NULL &&
           g_cond_wait_until(&follower->changed, &follower->lock, until_us))
        ;
}

static void append_blocks(fps_follower *follower, const struct fps_follow_reply *reply)
{
    FPS_EACH (committed, reply->blocks) {
        g_autoptr(GError) error = NULL;
        if (fps_tree_append(follower->tree, committed->data, &error))
            follower->advanced = true;
        else if (fps_error_status(error) == FPS_FAILED)
            stop(follower, error);
        if (error != NULL && fps_error_status(error) != FPS_STALE)
            return;
    }
}

static void handle_reply(struct peer *peer, const struct fps_follow_reply *reply)
{
    fps_follower *follower = peer->follower;
    append_blocks(follower, reply);
    peer->height = reply->height;
    peer->answered = reply->answered;
    peer->present = reply->present;
    peer->has_caught_up |= reply->height <= follower->tree->latest->height + 1;
    /* The replica has restarted, and lost our statement. */
    if (!reply->has_yours && reply->height == follower->msg.height &&
        g_get_monotonic_time() - follower->statement_us > FPS_FOLLOW_WAIT_MS * FPS_US_PER_MS) {
        peer->lacks_statement = true;
        g_cond_broadcast(&follower->statement_changed);
    }
}

static void *poll_loop(void *data)
{
    struct peer *peer = data;
    fps_follower *follower = peer->follower;
    const fps_tree *tree = follower->tree;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&follower->lock);
    while (follower->stop_error == NULL && !fps_tree_is_over(tree)) {
        struct fps_follow_request request = {tree->signed_job->digest, tree->latest->height + 1,
                                             .wait_ms = peer->reached ? FPS_FOLLOW_WAIT_MS : 0};
        struct fps_follow_reply reply = {0};
        GError *error = NULL;
        g_mutex_unlock(&follower->lock);
        int64_t asked_us = g_get_monotonic_time();
        bool reached = fps_replica_set_follow(follower->replica_set, peer->replica,
                                              tree->signed_job, &request, &reply, &error);
        g_mutex_lock(&follower->lock);
        g_clear_error(&peer->error);
        peer->error = error;
        if ((peer->reached = reached))
            handle_reply(peer, &reply);
        fps_wire_clear(&fps_follow_reply_schema, &reply);
        g_cond_broadcast(&follower->changed);
        if (!reached || (tree->latest->height < request.height && request.wait_ms > 0 &&
                         g_get_monotonic_time() - asked_us < PAUSE_MS * FPS_US_PER_MS))
            pause_for(follower, PAUSE_MS);
    }
    return NULL;
}

static bool must_send(const struct peer *peer)
{
    const fps_follower *follower = peer->follower;
    return peer->lacks_statement && follower->subject != NULL &&
           !fps_tree_is_over(follower->tree) &&
           (follower->msg.kind == FPS_MSG_CANCEL ||
            follower->msg.height > follower->tree->latest->height);
}

/* Retries, because a replica that is a moment behind refuses a statement and soon accepts it. */
static void *send_loop(void *data)
{
    struct peer *peer = data;
    fps_follower *follower = peer->follower;
    int64_t pause_ms = FIRST_RESEND_MS;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&follower->lock);
    while (follower->stop_error == NULL) {
        if (!must_send(peer)) {
            pause_ms = FIRST_RESEND_MS;
            g_cond_wait(&follower->statement_changed, &follower->lock);
            continue;
        }
        struct fps_signed_msg msg = follower->msg;
        g_autoptr(GBytes) subject = g_bytes_ref(follower->subject);
        g_mutex_unlock(&follower->lock);
        bool accepted = fps_replica_set_put_statement(follower->replica_set, peer->replica, &msg,
                                                      subject, NULL);
        g_mutex_lock(&follower->lock);
        if (subject != follower->subject)
            continue;
        if ((peer->lacks_statement = !accepted))
            g_cond_wait_until(&follower->statement_changed, &follower->lock,
                              g_get_monotonic_time() + pause_ms * FPS_US_PER_MS);
        pause_ms = MIN(2 * pause_ms, FPS_FOLLOW_WAIT_MS);
    }
    return NULL;
}

fps_follower *fps_follower_start(const fps_local_member *local_member, fps_tree *tree)
{
    fps_follower *follower = g_new0(fps_follower, 1);
    follower->replica_set = fps_replica_set_new(local_member);
    follower->replicas = fps_local_member_replicas(local_member);
    follower->tree = tree;
    for (size_t r = 0; r < follower->replicas; r++) {
        struct peer *peer = &follower->peers[r];
        *peer = (struct peer){follower, .replica = r};
        if (r == local_member->self)
            continue;
        peer->poll_thread = g_thread_new("follow", poll_loop, peer);
        peer->send_thread = g_thread_new("send-statement", send_loop, peer);
    }
    return follower;
}

void fps_follower_close(fps_follower *follower)
{
    g_autoptr(GError) why = g_error_new(FPS_ERROR, FPS_CANCELLED, "interrupted");
    g_mutex_lock(&follower->lock);
    stop(follower, why);
    g_mutex_unlock(&follower->lock);
    fps_replica_set_close(follower->replica_set);
}

void fps_follower_free(fps_follower *follower)
{
    fps_follower_close(follower);
    for (size_t r = 0; r < follower->replicas; r++) {
        g_clear_pointer(&follower->peers[r].poll_thread, g_thread_join);
        g_clear_pointer(&follower->peers[r].send_thread, g_thread_join);
        g_clear_error(&follower->peers[r].error);
    }
    fps_replica_set_free(follower->replica_set);
    fps_tree_free(follower->tree);
    g_bytes_unref(follower->subject);
    g_error_free(follower->stop_error);
    g_free(follower);
}

fps_tree *fps_follower_lock_tree(fps_follower *follower)
{
    g_mutex_lock(&follower->lock);
    follower->advanced = follower->stop_error != NULL;
    return follower->tree;
}

void fps_follower_unlock_tree(fps_follower *follower)
{
    g_mutex_unlock(&follower->lock);
}

const atomic_bool *fps_follower_advanced(const fps_follower *follower)
{
    return &follower->advanced;
}

static struct fps_follower_status get_status(const fps_follower *follower)
{
    struct fps_follower_status status = {.height = follower->tree->latest->height};
    size_t caught_up = 0, sites = follower->tree->signed_job->spec.sites.count;
    for (const struct peer *peer = follower->peers; peer < follower->peers + follower->replicas;
         peer++) {
        status.reached += peer->reached;
        status.refused += peer->error != NULL && fps_error_status(peer->error) != FPS_UNREACHABLE;
        caught_up += peer->has_caught_up;
        if (peer->reached)
            status.present = MAX(status.present, MIN(peer->present, sites));
        if (peer->reached && peer->height == status.height + 1)
            status.answered = MAX(status.answered, MIN(peer->answered, sites));
    }
    status.is_caught_up =
        fps_tree_is_over(follower->tree) || caught_up > fps_replicas_faulty(follower->replicas);
    return status;
}

bool fps_follower_await(fps_follower *follower, uint64_t height, int timeout_ms,
                        struct fps_follower_status *status, GError **error)
{
    int64_t until_us = g_get_monotonic_time() + timeout_ms * FPS_US_PER_MS;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&follower->lock);
    for (bool in_time = true;;) {
        *status = get_status(follower);
        if (follower->stop_error != NULL) {
            g_propagate_error(error, g_error_copy(follower->stop_error));
            return false;
        }
        if (!in_time || (status->is_caught_up && status->height >= height))
            return true;
        in_time = g_cond_wait_until(&follower->changed, &follower->lock, until_us);
    }
}

GError *fps_follower_last_error(fps_follower *follower)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&follower->lock);
    const GError *worst = NULL;
    for (size_t r = 0; r < follower->replicas; r++)
        if (follower->peers[r].error != NULL &&
            (worst == NULL || fps_error_status(worst) == FPS_UNREACHABLE))
            worst = follower->peers[r].error;
    return worst != NULL ? g_error_copy(worst) : NULL;
}

void fps_follower_put_statement(fps_follower *follower, struct fps_signed_msg msg, GBytes *subject)
{
    fps_signed_msg_sign(&msg, follower->replica_set->local_member);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&follower->lock);
    g_bytes_unref(follower->subject);
    follower->subject = g_bytes_ref(subject);
    follower->msg = msg;
    follower->statement_us = g_get_monotonic_time();
    for (size_t r = 0; r < follower->replicas; r++)
        follower->peers[r].lacks_statement = true;
    g_cond_broadcast(&follower->statement_changed);
}

/* The replica whose last fetch was quickest goes first, so a slow one delays a site only once. */
static size_t quickest(const fps_follower *follower, uint32_t asked)
{
    size_t best = follower->replicas;
    for (size_t i = 0; i < follower->replicas; i++) {
        size_t r = (follower->replica_set->local_member->self + i) % follower->replicas;
        fps_client *client = follower->replica_set->clients[r];
        if ((asked >> r & 1) == 0 && client != NULL && fps_client_await(client, 0) &&
            (best == follower->replicas || follower->fetch_us[r] < follower->fetch_us[best]))
            best = r;
    }
    return best;
}

static GBytes *ask_each(fps_follower *follower, struct fps_blob_fetch fetch)
{
    GBytes *blob = NULL;
    uint32_t asked = 0;
    for (size_t r = quickest(follower, 0);
         blob == NULL && r < follower->replicas && !follower->advanced;
         r = quickest(follower, asked)) {
        int64_t began_us = g_get_monotonic_time();
        blob = fps_replica_set_get(follower->replica_set, r, fetch, NULL);
        follower->fetch_us[r] =
            g_get_monotonic_time() - began_us + (blob == NULL ? PAUSE_MS * FPS_US_PER_MS : 0);
        asked |= UINT32_C(1) << r;
    }
    return blob;
}

GBytes *fps_follower_fetch(fps_follower *follower, const struct fps_digest *digest, unsigned tries,
                           GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&follower->lock);
    g_autoptr(GBytes) blob = fps_tree_get(follower->tree, digest, NULL);
    struct fps_blob_fetch fetch = {follower->tree->signed_job->digest, *digest,
                                   fps_tree_max_blob_bytes(follower->tree), FIRST_FETCH_MS};
    for (unsigned tried = 0; blob == NULL && tried < tries && !follower->advanced; tried++) {
        if (tried > 0)
            pause_for(follower, PAUSE_MS);
        g_mutex_unlock(&follower->lock);
        blob = ask_each(follower, fetch);
        g_mutex_lock(&follower->lock);
        fetch.deadline_ms = MIN(2 * fetch.deadline_ms, FPS_BULK_MS);
    }
    if (blob == NULL)
        fps_set_error(error, follower->advanced ? FPS_CANCELLED : FPS_NOT_FOUND,
                      "no replica has given blob %s", fps_job_id(digest).hex);
    return blob != NULL && fps_tree_put(follower->tree, digest, blob, error)
               ? g_steal_pointer(&blob)
               : NULL;
}

void fps_follower_fetch_missing(fps_follower *follower, unsigned tries)
{
    fps_digests blobs = fps_tree_blobs(fps_follower_lock_tree(follower), false);
    fps_follower_unlock_tree(follower);
    FPS_EACH (digest, blobs)
        g_bytes_unref(fps_follower_fetch(follower, digest, tries, NULL));
    fps_list_clear(blobs);
}
