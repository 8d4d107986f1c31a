#include "server/table/named/group.h"

#include <inttypes.h>

enum {
    MAX_NAMED_RANKS = 8
};

void fps_cohort_clear(struct fps_cohort *cohort)
{
    FPS_EACH (chair, cohort->chairs)
        fps_list_clear(chair->pushes);
    fps_list_clear(cohort->chairs);
}

static size_t count_chairs(const struct fps_cohort *cohort, unsigned state)
{
    size_t count = 0;
    FPS_EACH (chair, cohort->chairs)
        count += chair->state == state;
    return count;
}

size_t fps_cohort_members(const struct fps_cohort *cohort)
{
    return count_chairs(cohort, FPS_CHAIR_TAKEN);
}

/* Those that have sat clocks out go on from where the others are. */
static void open_barrier(struct fps_cohort *cohort, uint64_t barriers)
{
    uint64_t clocks = cohort->slowest;
    FPS_EACH (chair, cohort->chairs)
        clocks = MAX(clocks, chair->passed_clocks);
    FPS_EACH (chair, cohort->chairs) {
        if (chair->at_barrier && chair->barriers <= barriers) {
            chair->clocks = MAX(chair->clocks, clocks);
            chair->at_barrier = false;
        }
    }
    cohort->barriers = barriers;
}

static void review(struct fps_cohort *cohort)
{
    uint64_t barriers = UINT64_MAX, slowest = UINT64_MAX;
    FPS_EACH (chair, cohort->chairs)
        if (chair->state != FPS_CHAIR_VACATED)
            barriers = MIN(barriers, chair->barriers);
    if (barriers != UINT64_MAX && barriers > cohort->barriers)
        open_barrier(cohort, barriers);
    FPS_EACH (chair, cohort->chairs)
        if (chair->state != FPS_CHAIR_VACATED && !chair->at_barrier)
            slowest = MIN(slowest, chair->clocks);
    if (slowest != UINT64_MAX)
        cohort->slowest = MAX(cohort->slowest, slowest);
}

static void begin(struct fps_cohort *cohort, const struct fps_sync_request *first, int64_t now_us)
{
    bool littered = cohort->chairs.count > 0 && cohort->sync == FLEXPS_BARRIER;
    fps_cohort_clear(cohort);
    *cohort = (struct fps_cohort){cohort->sync, cohort->staleness, cohort->lease_us,
                                  .resumed = first->joined, .littered = littered};
    cohort->chairs.count = first->clients;
    cohort->chairs.at = fps_list_new(first->clients, sizeof *cohort->chairs.at);
    FPS_EACH (chair, cohort->chairs)
        chair->heard_us = now_us;
}

/* Whether some member is so late with its lease that it may be dead. */
static bool has_quiet_member(const struct fps_cohort *cohort, int64_t now_us)
{
    FPS_EACH (chair, cohort->chairs)
        if (chair->state == FPS_CHAIR_TAKEN && now_us - chair->heard_us > cohort->lease_us / 2)
            return true;
    return false;
}

/* Whether a newcomer must wait. All of an earlier group may have been killed, and it should then
 * start a new one, and not stand in for one of them. */
static bool must_wait(const struct fps_cohort *cohort, const struct fps_sync_request *member,
                      int64_t asked_us, int64_t now_us, GError **error)
{
    bool fits = member->clients == cohort->chairs.count;
    for (size_t rank = 0; rank < cohort->chairs.count; rank++) {
        const struct fps_chair *chair = &cohort->chairs.at[rank];
        if (chair->state != FPS_CHAIR_TAKEN || (fits && rank != member->rank))
            continue;
        if (chair->heard_us > asked_us && fits)
            fps_set_error(error, FPS_CONFLICT, "a living client has the rank %zu", rank);
        else if (chair->heard_us > asked_us)
            fps_set_error(error, FPS_CONFLICT,
                          "a group of %zu clients is using it, not of %" PRIu64,
                          cohort->chairs.count, member->clients);
        return true;
    }
    return !fits || has_quiet_member(cohort, now_us) ||
           (cohort->resumed && cohort->chairs.at[member->rank].state == FPS_CHAIR_EMPTY);
}

/* NULL, perhaps with an error, if it has none yet. */
static struct fps_chair *seat(struct fps_cohort *cohort, const struct fps_sync_request *member,
                              int64_t asked_us, int64_t now_us, GError **error)
{
    bool dissolved = fps_cohort_members(cohort) == 0 &&
                     !(cohort->resumed && count_chairs(cohort, FPS_CHAIR_EMPTY) > 0);
    if (cohort->chairs.count == 0 || (dissolved && !member->joined))
        begin(cohort, member, now_us);
    g_assert(cohort->chairs.at != NULL);
    struct fps_chair *chair =
        member->clients == cohort->chairs.count ? &cohort->chairs.at[member->rank] : NULL;
    if (chair != NULL && chair->state == FPS_CHAIR_TAKEN && chair->sender == member->sender)
        return chair;
    if (member->joined && (chair == NULL || chair->state != FPS_CHAIR_EMPTY)) {
        fps_set_error(error, FPS_DATA_LOST,
                      "this client was silent past its lease, and the others have gone on without "
                      "it and its last step; it may join again");
        return NULL;
    }
    if (!member->joined && must_wait(cohort, member, asked_us, now_us, error))
        return NULL;
    g_assert(chair != NULL);
    fps_list_clear(chair->pushes);
    *chair = (struct fps_chair){FPS_CHAIR_TAKEN, member->sender, .clocks = cohort->slowest,
                                .barriers = cohort->barriers};
    return chair;
}

static void take_in(struct fps_cohort *cohort, struct fps_chair *chair,
                    const struct fps_sync_request *member)
{
    uint64_t clocks = member->clocks + (member->awaits == FPS_AWAIT_CLOCK);
    uint64_t barriers = member->barriers + (member->awaits == FPS_AWAIT_BARRIER);
    if (member->awaits == FPS_AWAIT_CLOCK && clocks > chair->clocks)
        fps_list_copy(chair->pushes, member->pushes);
    chair->at_barrier |= member->awaits == FPS_AWAIT_BARRIER && barriers > chair->barriers;
    chair->clocks = MAX(chair->clocks, clocks);
    chair->barriers = MAX(chair->barriers, barriers);
    chair->passed_clocks = MAX(chair->passed_clocks, member->clocks);
    review(cohort);
}

static bool holds_up(const struct fps_cohort *cohort, const struct fps_chair *other,
                     const struct fps_chair *chair, uint64_t awaits)
{
    if (awaits == FPS_AWAIT_NOTHING || other->state == FPS_CHAIR_VACATED)
        return false;
    if (awaits == FPS_AWAIT_ALL)
        return other->state == FPS_CHAIR_EMPTY;
    if (awaits == FPS_AWAIT_BARRIER)
        return other->barriers < chair->barriers && cohort->barriers < chair->barriers;
    return cohort->sync != FLEXPS_ASYNC && !other->at_barrier &&
           MAX(other->clocks, cohort->slowest) + cohort->staleness < chair->clocks;
}

/* NULL if there is none. */
static char *name_awaited(const struct fps_cohort *cohort, const struct fps_chair *chair,
                          uint64_t awaits)
{
    GString *text = g_string_new(NULL);
    size_t count = 0;
    for (size_t rank = 0; rank < cohort->chairs.count; rank++)
        if (holds_up(cohort, &cohort->chairs.at[rank], chair, awaits) && ++count <= MAX_NAMED_RANKS)
            g_string_append_printf(text, "%s%zu", count > 1 ? ", " : "", rank);
    if (count > MAX_NAMED_RANKS)
        g_string_append_printf(text, " and %zu more", count - MAX_NAMED_RANKS);
    g_string_prepend(text, count > 1 ? "ranks " : "rank ");
    return g_string_free(text, count == 0);
}

static bool is_round_due(const struct fps_cohort *cohort)
{
    return cohort->littered ||
           (cohort->sync == FLEXPS_BARRIER && cohort->slowest > cohort->committed);
}

bool fps_cohort_hear(struct fps_cohort *cohort, const struct fps_sync_request *member,
                     int64_t asked_us, int64_t now_us, struct fps_sync_reply *news, GError **error)
{
    if (member->rank >= member->clients || member->clients > FPS_MAX_CLIENTS ||
        member->awaits > FPS_AWAIT_BARRIER || (member->clocks | member->barriers) > INT64_MAX)
        return fps_fail(error, FPS_INVALID, "a group has from 1 to %d clients, with ranks from 0",
                        FPS_MAX_CLIENTS);
    GError *refusal = NULL;
    struct fps_chair *chair = seat(cohort, member, asked_us, now_us, &refusal);
    if (refusal != NULL) {
        g_propagate_error(error, refusal);
        return false;
    }
    if (chair == NULL) {
        *news = (struct fps_sync_reply){.awaited = g_strdup("the lease of an earlier client")};
        return true;
    }
    chair->heard_us = MAX(chair->heard_us, asked_us);
    take_in(cohort, chair, member);
    char *awaited = name_awaited(cohort, chair, member->awaits);
    if (awaited == NULL && member->awaits != FPS_AWAIT_NOTHING && is_round_due(cohort))
        awaited = g_strdup("the servers");
    *news = (struct fps_sync_reply){awaited == NULL, awaited,         chair->clocks,
                                    chair->barriers, cohort->slowest, fps_cohort_members(cohort)};
    return true;
}

void fps_cohort_leave(struct fps_cohort *cohort, const struct fps_sync_request *member)
{
    struct fps_chair *chair =
        member->rank < cohort->chairs.count ? &cohort->chairs.at[member->rank] : NULL;
    if (chair != NULL && chair->state == FPS_CHAIR_TAKEN && chair->sender == member->sender) {
        chair->state = FPS_CHAIR_VACATED;
        review(cohort);
    }
}

int64_t fps_cohort_expire(struct fps_cohort *cohort, int64_t now_us)
{
    FPS_EACH (chair, cohort->chairs) {
        bool on_lease =
            chair->state == FPS_CHAIR_TAKEN || (chair->state == FPS_CHAIR_EMPTY && cohort->resumed);
        if (on_lease && now_us - chair->heard_us > cohort->lease_us) {
            chair->state = FPS_CHAIR_VACATED;
            review(cohort);
            return chair - cohort->chairs.at;
        }
    }
    return -1;
}

void fps_cohort_excuse(struct fps_cohort *cohort, int64_t pause_us)
{
    FPS_EACH (chair, cohort->chairs)
        chair->heard_us += pause_us;
}

/* In the order of the ranks, so that the sums do not depend on who came first. */
bool fps_cohort_next_round(struct fps_cohort *cohort, struct fps_round_end *end)
{
    if (!is_round_due(cohort))
        return false;
    end->clock = cohort->littered ? UINT64_MAX : cohort->slowest;
    FPS_EACH (chair, cohort->chairs) {
        if (cohort->littered || chair->clocks > end->clock)
            continue;
        FPS_EACH (sequence, chair->pushes)
            *fps_list_add(end->accepted) = (struct fps_push_name){chair->sender, *sequence};
        fps_list_clear(chair->pushes);
    }
    return true;
}

/* If the group has been replaced meanwhile, the new one still has its litter to clear. */
void fps_cohort_round_ended(struct fps_cohort *cohort, const struct fps_round_end *end)
{
    if (end->clock == UINT64_MAX)
        cohort->littered = false;
    else if (!cohort->littered)
        cohort->committed = end->clock;
}
