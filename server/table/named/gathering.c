/* The shell around a table's group. Each waiting member has a thread here, and the first that finds
 * a round due has the servers end it. */
#include "common/base/clock.h"
#include "server/table/named/keeper.h"

#include <inttypes.h>

enum {
    OWN_PAUSE_SECONDS = 1
};

/* Called and returns with the lock held. Returns whether there was a round to end. */
static bool end_round(fps_keeper *keeper, fps_table_run *run)
{
    struct fps_round_end end = {0};
    if (run->ends_round || !fps_cohort_next_round(&run->cohort, &end))
        return false;
    run->ends_round = true;
    g_mutex_unlock(&keeper->lock);
    g_autoptr(GError) ignored = NULL; /* the run has then ended, which is what members are told */
    bool ok = fps_table_run_end_round(run, &end, &ignored);
    g_mutex_lock(&keeper->lock);
    run->ends_round = false;
    if (ok)
        fps_cohort_round_ended(&run->cohort, &end);
    fps_list_clear(end.accepted);
    g_cond_broadcast(&keeper->changed);
    return true;
}

/* It grows whenever somebody's wait may be over. */
static uint64_t progress_of(const struct fps_cohort *cohort)
{
    uint64_t came = 0;
    FPS_EACH (chair, cohort->chairs)
        came += chair->state != FPS_CHAIR_EMPTY;
    return cohort->slowest + cohort->barriers + (came == cohort->chairs.count);
}

bool fps_keeper_gather(fps_keeper *keeper, const struct fps_sync_request *member, int64_t asked_us,
                       int64_t until_us, struct fps_sync_reply *news, GError **error)
{
    g_autoptr(fps_table_run) run = NULL; /* let go after the lock */
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&keeper->lock);
    run = fps_keeper_run(keeper);
    for (bool last = false; fps_keeper_check_run(keeper, member->id, member->run, error);) {
        uint64_t before = progress_of(&run->cohort);
        g_clear_pointer(&news->awaited, g_free);
        if (!fps_cohort_hear(&run->cohort, member, asked_us, g_get_monotonic_time(), news, error))
            return false;
        if (progress_of(&run->cohort) != before)
            g_cond_broadcast(&keeper->changed);
        if (news->passed || last)
            return true;
        if (!end_round(keeper, run))
            last = !g_cond_wait_until(&keeper->changed, &keeper->lock, until_us);
    }
    return false;
}

void fps_keeper_leave(fps_keeper *keeper, const struct fps_sync_request *member)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&keeper->lock);
    if (keeper->run != NULL)
        fps_cohort_leave(&keeper->run->cohort, member);
    g_cond_broadcast(&keeper->changed);
}

void fps_keeper_check_leases(fps_keeper *keeper, int64_t now_us)
{
    int64_t gap_us = keeper->checked_us != 0 ? now_us - keeper->checked_us : 0;
    keeper->checked_us = now_us;
    if (keeper->run == NULL)
        return;
    /* If the server itself was stopped, the silence was not the clients'. */
    if (gap_us > OWN_PAUSE_SECONDS * FPS_US_PER_SECOND)
        fps_cohort_excuse(&keeper->run->cohort, gap_us);
    for (int64_t rank; (rank = fps_cohort_expire(&keeper->run->cohort, now_us)) >= 0;) {
        fps_keeper_announce(keeper, "client_dead", "goes on without its client of rank %" PRId64,
                            rank);
        g_cond_broadcast(&keeper->changed);
    }
}
