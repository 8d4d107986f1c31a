#include "proto/federation/follower.h"

#include "common/base/clock.h"

enum {
    PAUSE_MS = 50, /* after a call that was of no use */
    FIRST_RESEND_MS = 4,
    FIRST_FETCH_MS = 2000, /* doubles, in case it is the link that is slow */
};

/* The way to one replica. Two threads, so that a held inquiry delays no statement. */
struct channel {
    fps_follower *follower;
    size_t replica;
    GThread *listener, *speaker;
    GError *problem; /* of the last inquiry */
    bool reached, has_been_level;
    uint64_t height, answered, present; /* as it claims */
    bool owes;                          /* it lacks our statement */
};

struct fps_follower {
    fps_replica_set *circle;
    size_t replicas;
    int64_t fetch_us[FPS_MAX_REPLICAS]; /* how long the last one took */
    atomic_bool moved_on;

    GMutex lock;
    GCond changed, said;
    fps_tree *tree;
    GError *trouble; /* it has been closed, or the disk has failed */
    struct fps_signed_msg seal;
    GBytes *subject;
    int64_t said_us;
    struct channel channels[FPS_MAX_REPLICAS];
};

static void stop(fps_follower *follower, const GError *why)
{
    if (follower->trouble == NULL)
        follower->trouble = g_error_copy(why);
    follower->moved_on = true;
    g_cond_broadcast(&follower->changed);
    g_cond_broadcast(&follower->said);
}

/* With the lock held. */
static void pause_for(fps_follower *follower, int64_t ms)
{
    int64_t until_us = g_get_monotonic_time() + ms * FPS_US_PER_MS;
    while (follower->trouble == NULL &&
           g_cond_wait_until(&follower->changed, &follower->lock, until_us))
        ;
}

static void take_rulings(fps_follower *follower, const struct fps_follow_reply *follow_reply)
{
    FPS_EACH (committed, follow_reply->blocks) {
        g_autoptr(GError) error = NULL;
        if (fps_tree_append(follower->tree, committed->data, &error))
            follower->moved_on = true;
        else if (fps_error_status(error) == FPS_FAILED)
            stop(follower, error);
        if (error != NULL && fps_error_status(error) != FPS_STALE)
            return;
    }
}

static void take_tidings(struct channel *channel, const struct fps_follow_reply *follow_reply)
{
    fps_follower *follower = channel->follower;
    take_rulings(follower, follow_reply);
    channel->height = follow_reply->height;
    channel->answered = follow_reply->answered;
    channel->present = follow_reply->present;
    channel->has_been_level |= follow_reply->height <= follower->tree->latest->height + 1;
    /* It has restarted, and forgotten. */
    if (!follow_reply->has_yours && follow_reply->height == follower->seal.height &&
        g_get_monotonic_time() - follower->said_us > FPS_FOLLOW_WAIT_MS * FPS_US_PER_MS) {
        channel->owes = true;
        g_cond_broadcast(&follower->said);
    }
}

static void *hear(void *data)
{
    struct channel *channel = data;
    fps_follower *follower = channel->follower;
    const fps_tree *tree = follower->tree;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&follower->lock);
    while (follower->trouble == NULL && !fps_tree_is_over(tree)) {
        struct fps_follow_request follow_request = {
            tree->signed_job->digest, tree->latest->height + 1,
            .wait_ms = channel->reached ? FPS_FOLLOW_WAIT_MS : 0};
        struct fps_follow_reply follow_reply = {0};
        GError *problem = NULL;
        g_mutex_unlock(&follower->lock);
        int64_t asked_us = g_get_monotonic_time();
        bool reached = fps_replica_set_follow(follower->circle, channel->replica, tree->signed_job,
                                              &follow_request, &follow_reply, &problem);
        g_mutex_lock(&follower->lock);
        g_clear_error(&channel->problem);
        channel->problem = problem;
        if ((channel->reached = reached))
            take_tidings(channel, &follow_reply);
        fps_wire_clear(&fps_follow_reply_schema, &follow_reply);
        g_cond_broadcast(&follower->changed);
        if (!reached ||
            (tree->latest->height < follow_request.height && follow_request.wait_ms > 0 &&
             g_get_monotonic_time() - asked_us < PAUSE_MS * FPS_US_PER_MS))
            pause_for(follower, PAUSE_MS);
    }
    return NULL;
}

static bool is_owed(const struct channel *channel)
{
    const fps_follower *follower = channel->follower;
    return channel->owes && follower->subject != NULL && !fps_tree_is_over(follower->tree) &&
           (follower->seal.kind == FPS_MSG_CANCEL ||
            follower->seal.height > follower->tree->latest->height);
}

/* A replica that is a moment behind refuses a statement, and soon takes it. */
static void *speak(void *data)
{
    struct channel *channel = data;
    fps_follower *follower = channel->follower;
    int64_t pause_ms = FIRST_RESEND_MS;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&follower->lock);
    while (follower->trouble == NULL) {
        if (!is_owed(channel)) {
            pause_ms = FIRST_RESEND_MS;
            g_cond_wait(&follower->said, &follower->lock);
            continue;
        }
        struct fps_signed_msg msg = follower->seal;
        g_autoptr(GBytes) subject = g_bytes_ref(follower->subject);
        g_mutex_unlock(&follower->lock);
        bool taken =
            fps_replica_set_put_statement(follower->circle, channel->replica, &msg, subject, NULL);
        g_mutex_lock(&follower->lock);
        if (subject != follower->subject)
            continue;
        if ((channel->owes = !taken))
            g_cond_wait_until(&follower->said, &follower->lock,
                              g_get_monotonic_time() + pause_ms * FPS_US_PER_MS);
        pause_ms = MIN(2 * pause_ms, FPS_FOLLOW_WAIT_MS);
    }
    return NULL;
}

fps_follower *fps_follower_start(const fps_local_member *local_member, fps_tree *tree)
{
    fps_follower *follower = g_new0(fps_follower, 1);
    follower->circle = fps_replica_set_new(local_member);
    follower->replicas = fps_local_member_replicas(local_member);
    follower->tree = tree;
    for (size_t r = 0; r < follower->replicas; r++) {
        struct channel *channel = &follower->channels[r];
        *channel = (struct channel){follower, .replica = r};
        if (r == local_member->self)
            continue;
        channel->listener = g_thread_new("follow", hear, channel);
        channel->speaker = g_thread_new("say", speak, channel);
    }
    return follower;
}

void fps_follower_close(fps_follower *follower)
{
    g_autoptr(GError) why = g_error_new(FPS_ERROR, FPS_CANCELLED, "interrupted");
    g_mutex_lock(&follower->lock);
    stop(follower, why);
    g_mutex_unlock(&follower->lock);
    fps_replica_set_close(follower->circle);
}

void fps_follower_free(fps_follower *follower)
{
    fps_follower_close(follower);
    for (size_t r = 0; r < follower->replicas; r++) {
        g_clear_pointer(&follower->channels[r].listener, g_thread_join);
        g_clear_pointer(&follower->channels[r].speaker, g_thread_join);
        g_clear_error(&follower->channels[r].problem);
    }
    fps_replica_set_free(follower->circle);
    fps_tree_free(follower->tree);
    g_bytes_unref(follower->subject);
    g_error_free(follower->trouble);
    g_free(follower);
}

fps_tree *fps_follower_lock_tree(fps_follower *follower)
{
    g_mutex_lock(&follower->lock);
    follower->moved_on = follower->trouble != NULL;
    return follower->tree;
}

void fps_follower_unlock_tree(fps_follower *follower)
{
    g_mutex_unlock(&follower->lock);
}

const atomic_bool *fps_follower_advanced(const fps_follower *follower)
{
    return &follower->moved_on;
}

static struct fps_follower_status look(const fps_follower *follower)
{
    struct fps_follower_status outlook = {.height = follower->tree->latest->height};
    size_t level = 0, sites = follower->tree->signed_job->spec.sites.count;
    for (const struct channel *channel = follower->channels;
         channel < follower->channels + follower->replicas; channel++) {
        outlook.reached += channel->reached;
        outlook.refused +=
            channel->problem != NULL && fps_error_status(channel->problem) != FPS_UNREACHABLE;
        level += channel->has_been_level;
        if (channel->reached)
            outlook.present = MAX(outlook.present, MIN(channel->present, sites));
        if (channel->reached && channel->height == outlook.height + 1)
            outlook.answered = MAX(outlook.answered, MIN(channel->answered, sites));
    }
    outlook.is_caught_up =
        fps_tree_is_over(follower->tree) || level > fps_replicas_faulty(follower->replicas);
    return outlook;
}

bool fps_follower_await(fps_follower *follower, uint64_t height, int timeout_ms,
                        struct fps_follower_status *outlook, GError **error)
{
    int64_t until_us = g_get_monotonic_time() + timeout_ms * FPS_US_PER_MS;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&follower->lock);
    for (bool in_time = true;;) {
        *outlook = look(follower);
        if (follower->trouble != NULL) {
            g_propagate_error(error, g_error_copy(follower->trouble));
            return false;
        }
        if (!in_time || (outlook->is_caught_up && outlook->height >= height))
            return true;
        in_time = g_cond_wait_until(&follower->changed, &follower->lock, until_us);
    }
}

GError *fps_follower_last_error(fps_follower *follower)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&follower->lock);
    const GError *worst = NULL;
    for (size_t r = 0; r < follower->replicas; r++)
        if (follower->channels[r].problem != NULL &&
            (worst == NULL || fps_error_status(worst) == FPS_UNREACHABLE))
            worst = follower->channels[r].problem;
    return worst != NULL ? g_error_copy(worst) : NULL;
}

void fps_follower_put_statement(fps_follower *follower, struct fps_signed_msg msg, GBytes *subject)
{
    fps_signed_msg_sign(&msg, follower->circle->local_member);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&follower->lock);
    g_bytes_unref(follower->subject);
    follower->subject = g_bytes_ref(subject);
    follower->seal = msg;
    follower->said_us = g_get_monotonic_time();
    for (size_t r = 0; r < follower->replicas; r++)
        follower->channels[r].owes = true;
    g_cond_broadcast(&follower->said);
}

/* The one whose last fetch was quickest goes first, so a replica can hold a site up only once. */
static size_t quickest(const fps_follower *follower, uint32_t asked)
{
    size_t best = follower->replicas;
    for (size_t turn = 0; turn < follower->replicas; turn++) {
        size_t r = (follower->circle->local_member->self + turn) % follower->replicas;
        fps_client *client = follower->circle->clients[r];
        if ((asked >> r & 1) == 0 && client != NULL && fps_client_await(client, 0) &&
            (best == follower->replicas || follower->fetch_us[r] < follower->fetch_us[best]))
            best = r;
    }
    return best;
}

static GBytes *ask_each(fps_follower *follower, struct fps_blob_fetch order)
{
    GBytes *blob = NULL;
    uint32_t asked = 0;
    for (size_t r = quickest(follower, 0);
         blob == NULL && r < follower->replicas && !follower->moved_on;
         r = quickest(follower, asked)) {
        int64_t began_us = g_get_monotonic_time();
        blob = fps_replica_set_get(follower->circle, r, order, NULL);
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
    struct fps_blob_fetch order = {follower->tree->signed_job->digest, *digest,
                                   fps_tree_max_blob_bytes(follower->tree), FIRST_FETCH_MS};
    for (unsigned tried = 0; blob == NULL && tried < tries && !follower->moved_on; tried++) {
        if (tried > 0)
            pause_for(follower, PAUSE_MS);
        g_mutex_unlock(&follower->lock);
        blob = ask_each(follower, order);
        g_mutex_lock(&follower->lock);
        order.deadline_ms = MIN(2 * order.deadline_ms, FPS_BULK_MS);
    }
    if (blob == NULL)
        fps_set_error(error, follower->moved_on ? FPS_CANCELLED : FPS_NOT_FOUND,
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
