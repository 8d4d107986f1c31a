#include "server/jobs/queue/fair_share.h"

#include "common/base/clock.h"

#include <stdlib.h>

/* Of running jobs, by owner. */
static GHashTable *count_places(const fps_job_shares *jobs)
{
    GHashTable *counts = g_hash_table_new(NULL, NULL);
    FPS_EACH (job, *jobs) {
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, (*job)->owner));
        if ((*job)->is_running)
            g_hash_table_insert(counts, (char *)(*job)->owner, GUINT_TO_POINTER(count + 1));
    }
    return counts;
}

static double places_of(GHashTable *counts, const struct fps_job_share *job)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(counts, job->owner));
}

struct candidate {
    const struct fps_job_share *job;
    size_t index;
    double load;        /* its owner's places, over its weight */
    int64_t waiting_us; /* since when its owner has waited for a place */
};

static int by_turn(const void *a, const void *b)
{
    const struct candidate *first = a, *second = b;
    if (first->load != second->load)
        return first->load < second->load ? -1 : 1;
    if (first->waiting_us != second->waiting_us)
        return first->waiting_us < second->waiting_us ? -1 : 1;
    if (first->job->owner != second->job->owner)
        return strcmp(first->job->owner, second->job->owner);
    if (first->job->priority != second->job->priority)
        return first->job->priority > second->job->priority ? -1 : 1;
    return first->index < second->index ? -1 : 1;
}

/* An owner waits from its oldest queued job on, but not from before a place was last taken from it.
 * The result maps each owner to that job. */
static GHashTable *find_waits(const fps_job_shares *jobs)
{
    GHashTable *waits = g_hash_table_new(NULL, NULL);
    FPS_EACH (job, *jobs) {
        const struct fps_job_share *other = g_hash_table_lookup(waits, (*job)->owner);
        if (!(*job)->is_running &&
            (other == NULL || ((*job)->has_paused && (*job)->since_us > other->since_us)))
            g_hash_table_insert(waits, (char *)(*job)->owner, *job);
    }
    return waits;
}

size_t *fps_fair_share_order(const fps_job_shares *jobs, size_t *count)
{
    g_autoptr(GHashTable) counts = count_places(jobs), waits = find_waits(jobs);
    g_autofree struct candidate *candidates = g_new(struct candidate, jobs->count + 1);
    *count = 0;
    for (size_t i = 0; i < jobs->count; i++) {
        const struct fps_job_share *job = jobs->at[i];
        const struct fps_job_share *wait = g_hash_table_lookup(waits, job->owner);
        if (!job->is_running)
            candidates[(*count)++] =
                (struct candidate){job, i, places_of(counts, job) / job->weight, wait->since_us};
    }
    qsort(candidates, *count, sizeof *candidates, by_turn);
    size_t *order = g_new(size_t, *count + 1);
    for (size_t i = 0; i < *count; i++)
        order[i] = candidates[i].index;
    return order;
}

/* No two rules undo each other, so no two jobs pause each other without end. A user's only place
 * goes to a newcomer once, and after that when its turn is over. Places say little about
 * memory, so a job that lacks that waits for a turn to be over, unless it is a newcomer. */
static bool makes_way(GHashTable *counts, const struct fps_job_share *running,
                      const struct fps_job_share *waiting, int64_t now_us)
{
    if (running->owner == waiting->owner)
        return running->priority < waiting->priority;
    double theirs = places_of(counts, running), ours = places_of(counts, waiting);
    bool turn_is_over = now_us - running->since_us >= FPS_TURN_SECONDS * FPS_US_PER_SECOND;
    if (waiting->lacks_memory && (ours > 0 || waiting->has_paused))
        return turn_is_over && now_us - waiting->since_us >= FPS_TURN_SECONDS * FPS_US_PER_SECOND &&
               (ours <= theirs || ours / waiting->weight <= theirs / running->weight);
    if (theirs > 1)
        return ours == 0 || (ours + 1) / waiting->weight < theirs / running->weight;
    return ours == 0 && ((!running->has_paused && !waiting->has_paused) || turn_is_over);
}

/* First another owner's, and that owner is the one furthest above its share. Then the lowest
 * priority. Of an owner's several jobs the newest pauses, and of several owners' only ones the
 * oldest. */
static bool pauses_before(GHashTable *counts, const struct fps_job_share *a,
                          const struct fps_job_share *b, const struct fps_job_share *waiting)
{
    if (a->owner == b->owner)
        return a->priority != b->priority ? a->priority < b->priority : a->since_us >= b->since_us;
    if (a->owner == waiting->owner || b->owner == waiting->owner)
        return b->owner == waiting->owner;
    double first = places_of(counts, a), second = places_of(counts, b);
    if ((first > 1) != (second > 1))
        return first > 1;
    return first / a->weight != second / b->weight ? first / a->weight > second / b->weight
                                                   : a->since_us < b->since_us;
}

int64_t fps_fair_share_choose_pause(const fps_job_shares *jobs, const struct fps_job_share *waiting,
                                    int64_t now_us)
{
    g_autoptr(GHashTable) counts = count_places(jobs);
    int64_t best = -1;
    for (size_t i = 0; i < jobs->count; i++) {
        const struct fps_job_share *job = jobs->at[i];
        if (job->is_running && job->can_pause && makes_way(counts, job, waiting, now_us) &&
            (best < 0 || pauses_before(counts, job, jobs->at[best], waiting)))
            best = (int64_t)i;
    }
    return best;
}
