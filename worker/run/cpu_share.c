#include "worker/run/cpu_share.h"

/* For how long a newcomer may have all threads, which lets a short job run as if it were alone. */
#define FIRST_CREDIT_SECONDS 0.25

/* A running job earns credit while it waits for its servers and for other workers. */
#define MAX_CREDIT_SECONDS 2.0

struct fps_user_time {
    double seconds; /* that the user has had, each over its weight at the time */
    double weight;
    double clock_seconds; /* of its job that has had the most */
};

void fps_cpu_shares_init(fps_cpu_shares *shares, unsigned threads)
{
    *shares = (fps_cpu_shares){
        threads, .users = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
}

void fps_cpu_shares_clear(fps_cpu_shares *shares)
{
    g_hash_table_unref(shares->users);
}

static struct fps_user_time *user_named(fps_cpu_shares *shares, const char *name)
{
    struct fps_user_time *user = g_hash_table_lookup(shares->users, name);
    if (user == NULL) {
        user = g_memdup2(&(struct fps_user_time){.seconds = -G_MAXDOUBLE}, sizeof *user);
        g_hash_table_insert(shares->users, g_strdup(name), user);
    }
    return user;
}

void fps_cpu_shares_wake(fps_cpu_shares *shares, struct fps_cpu_share *share)
{
    bool is_new = share->user == NULL;
    double credit_seconds = shares->threads * (is_new ? FIRST_CREDIT_SECONDS : MAX_CREDIT_SECONDS);
    if (is_new) {
        share->user = user_named(shares, share->owner != NULL ? share->owner : "");
        share->seconds = -G_MAXDOUBLE;
    }
    struct fps_user_time *user = share->user;
    user->weight = share->weight > 0 ? share->weight : 1;
    user->seconds = MAX(user->seconds, shares->clock_seconds - credit_seconds / user->weight);
    share->seconds = MAX(share->seconds, user->clock_seconds - credit_seconds);
}

void fps_cpu_shares_charge(fps_cpu_shares *shares, struct fps_cpu_share *share, double seconds)
{
    struct fps_user_time *user = share->user;
    share->seconds += seconds;
    user->seconds += seconds / user->weight;
    user->clock_seconds = MAX(user->clock_seconds, share->seconds);
    shares->clock_seconds = MAX(shares->clock_seconds, user->seconds);
}

bool fps_cpu_share_precedes(const struct fps_cpu_share *a, const struct fps_cpu_share *b,
                            double margin_seconds)
{
    if (a->user != b->user)
        return a->user->seconds + margin_seconds / a->user->weight < b->user->seconds;
    return a->priority != b->priority ? a->priority > b->priority
                                      : a->seconds + margin_seconds < b->seconds;
}
