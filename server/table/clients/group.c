#include "server/table/clients/group.h"

#include <inttypes.h>

enum {
    MAX_NAMED_RANKS = 8
};

void fps_group_clear(struct fps_group *group)
{
    FPS_EACH (rank, group->ranks)
        fps_list_clear(rank->pushes);
    fps_list_clear(group->ranks);
    fps_list_clear(group->clocks.members);
    fps_list_clear(group->barriers.members);
    struct fps_group fresh = {group->sync, group->staleness, group->lease_us,
                              .changes = group->changes + 1};
    memcpy(group, &fresh, sizeof fresh);
}

static size_t count_ranks(const struct fps_group *group, unsigned state)
{
    size_t count = 0;
    FPS_EACH (rank, group->ranks)
        count += rank->state == state;
    return count;
}

size_t fps_group_members(const struct fps_group *group)
{
    return count_ranks(group, FPS_RANK_TAKEN);
}

/* A member at a barrier holds up no clock. Afterwards it goes on from where the others are. */
static void set_barriers(struct fps_group *group, size_t index, struct fps_clock barriers)
{
    uint64_t opened = group->barriers.slowest, level = group->clocks.slowest;
    fps_clocks_set(&group->barriers, index, barriers);
    fps_clocks_set_active(&group->clocks, index, barriers.is_active && barriers.steps <= opened);
    if (group->barriers.slowest == opened)
        return;
    FPS_EACH (rank, group->ranks)
        level = MAX(level, rank->passed_clocks);
    for (size_t i = 0; i < group->ranks.count; i++)
        if (group->barriers.members.at[i].is_active && !group->clocks.members.at[i].is_active &&
            fps_clocks_allow(&group->barriers, i, 0))
            group->clocks.members.at[i] =
                (struct fps_clock){MAX(level, fps_clocks_steps(&group->clocks, i)), true};
    fps_clocks_update(&group->clocks);
}

static void vacate(struct fps_group *group, size_t index)
{
    group->ranks.at[index].state = FPS_RANK_VACATED;
    fps_list_clear(group->ranks.at[index].pushes);
    set_barriers(group, index, (struct fps_clock){0});
    group->changes++;
}

static void begin(struct fps_group *group, const struct fps_sync_request *first, int64_t now_us)
{
    bool has_leftovers = group->ranks.count > 0 && group->sync == FLEXPS_BARRIER;
    bool is_first = group->ranks.count == 0;
    fps_group_clear(group);
    group->is_first = is_first;
    group->resumed = first->joined;
    group->has_leftovers = has_leftovers;
    for (size_t i = 0; i < first->clients; i++) {
        fps_list_add(group->ranks)->heard_us = now_us;
        fps_list_add(group->clocks.members)->is_active = true;
        fps_list_add(group->barriers.members)->is_active = true;
    }
}

/* Whether a newcomer must wait. All of an earlier group may have been killed, and it should then
 * start a new one, and not stand in for one of them. */
static bool must_wait(const struct fps_group *group, const struct fps_sync_request *member,
                      int64_t asked_us, int64_t now_us, GError **error)
{
    bool fits = member->clients == group->ranks.count, is_quiet = false;
    FPS_EACH (rank, group->ranks) {
        size_t i = (size_t)(rank - group->ranks.at);
        is_quiet |= rank->state == FPS_RANK_TAKEN && now_us - rank->heard_us > group->lease_us / 2;
        if (rank->state != FPS_RANK_TAKEN || (fits && i != member->rank))
            continue;
        if (rank->heard_us > asked_us && fits)
            fps_set_error(error, FPS_CONFLICT, "a living client has the rank %zu", i);
        else if (rank->heard_us > asked_us)
            fps_set_error(error, FPS_CONFLICT,
                          "a group of %zu clients is using it, not of %" PRIu64, group->ranks.count,
                          member->clients);
        return true;
    }
    return !fits || is_quiet;
}

/* NULL, perhaps with an error, if the member has none yet. */
static struct fps_rank *rank_of(struct fps_group *group, const struct fps_sync_request *member,
                                int64_t asked_us, int64_t now_us, GError **error)
{
    /* A newcomer may be the first to find a table that was opened anew. */
    if (member->joined && group->is_first && !group->resumed && member->rank < group->ranks.count &&
        group->ranks.at[member->rank].state == FPS_RANK_EMPTY)
        fps_group_clear(group);
    bool dissolved = fps_group_members(group) == 0 &&
                     !(group->resumed && count_ranks(group, FPS_RANK_EMPTY) > 0);
    if (group->ranks.count == 0 || (dissolved && !member->joined))
        begin(group, member, now_us);
    struct fps_rank *rank =
        member->clients == group->ranks.count ? &group->ranks.at[member->rank] : NULL;
    if (rank != NULL && rank->state == FPS_RANK_TAKEN && rank->sender == member->sender)
        return rank;
    if (member->joined && (rank == NULL || rank->state != FPS_RANK_EMPTY || !group->resumed)) {
        fps_set_error(error, FPS_DATA_LOST,
                      "this client was silent past its lease, and the others have gone on without "
                      "it and its last step; it may join again");
        return NULL;
    }
    if (!member->joined && (must_wait(group, member, asked_us, now_us, error) || rank == NULL ||
                            (group->resumed && rank->state == FPS_RANK_EMPTY)))
        return NULL;
    group->has_rejoined |= rank->state == FPS_RANK_VACATED;
    *rank = (struct fps_rank){FPS_RANK_TAKEN, member->sender, member->process,
                              .rejoined_us = rank->state == FPS_RANK_VACATED ? now_us : 0};
    group->changes++;
    set_barriers(group, member->rank, (struct fps_clock){group->barriers.slowest, true});
    return rank;
}

/* The group's count may be ahead of the member's own, if it has sat steps out. */
static void take_in(struct fps_group *group, struct fps_rank *rank,
                    const struct fps_sync_request *member)
{
    struct fps_clock clock = group->clocks.members.at[member->rank];
    uint64_t barriers = MAX(fps_clocks_steps(&group->barriers, member->rank), member->barriers);
    bool asks_clock = member->awaits == FPS_AWAIT_CLOCK && member->clocks >= rank->asked_clocks;
    bool asks_barrier =
        member->awaits == FPS_AWAIT_BARRIER && member->barriers >= rank->asked_barriers;
    rank->passed_clocks = MAX(rank->passed_clocks, member->clocks);
    if (asks_clock) {
        fps_list_copy(rank->pushes, member->pushes);
        rank->asked_clocks = member->clocks + 1;
        group->rolled_back |= member->rolled_back;
    }
    rank->asked_barriers = asks_barrier ? member->barriers + 1 : rank->asked_barriers;
    rank->awaits = asks_clock || asks_barrier ? (enum fps_awaited)member->awaits : rank->awaits;
    clock.steps = MAX(clock.steps, member->clocks) + asks_clock;
    fps_clocks_set(&group->clocks, member->rank, clock);
    if (asks_barrier)
        set_barriers(group, member->rank, (struct fps_clock){barriers + 1, true});
    else
        fps_clocks_set(&group->barriers, member->rank, (struct fps_clock){barriers, true});
}

static bool holds_up(const struct fps_group *group, size_t other, size_t index, uint64_t awaits)
{
    if (awaits == FPS_AWAIT_ALL)
        return group->ranks.at[other].state == FPS_RANK_EMPTY;
    if (awaits == FPS_AWAIT_BARRIER)
        return fps_clocks_hold_up(&group->barriers, other, index, 0);
    return awaits == FPS_AWAIT_CLOCK && group->sync != FLEXPS_ASYNC &&
           fps_clocks_hold_up(&group->clocks, other, index, group->staleness);
}

/* NULL if there is none. */
static char *name_awaited(const struct fps_group *group, size_t index, uint64_t awaits)
{
    GString *text = g_string_new(NULL);
    size_t count = 0;
    for (size_t other = 0; other < group->ranks.count; other++)
        if (holds_up(group, other, index, awaits) && ++count <= MAX_NAMED_RANKS)
            g_string_append_printf(text, "%s%zu", count > 1 ? ", " : "", other);
    if (count > MAX_NAMED_RANKS)
        g_string_append_printf(text, " and %zu more", count - MAX_NAMED_RANKS);
    g_string_prepend(text, count > 1 ? "ranks " : "rank ");
    return g_string_free(text, count == 0);
}

static bool is_step_due(const struct fps_group *group)
{
    return group->has_leftovers ||
           (group->sync == FLEXPS_BARRIER && group->clocks.slowest > group->committed);
}

bool fps_group_hear(struct fps_group *group, const struct fps_sync_request *member,
                    int64_t asked_us, int64_t now_us, struct fps_sync_reply *reply, GError **error)
{
    if (member->rank >= member->clients || member->clients > FPS_MAX_CLIENTS ||
        member->awaits > FPS_AWAIT_BARRIER || (member->clocks | member->barriers) > INT64_MAX)
        return fps_fail(error, FPS_INVALID, "a group has from 1 to %d clients, with ranks from 0",
                        FPS_MAX_CLIENTS);
    uint64_t before = group->clocks.slowest + group->barriers.slowest;
    GError *refusal = NULL;
    struct fps_rank *rank = rank_of(group, member, asked_us, now_us, &refusal);
    if (refusal != NULL) {
        g_propagate_error(error, refusal);
        return false;
    }
    if (rank == NULL) {
        *reply = (struct fps_sync_reply){.awaited = g_strdup("the lease of an earlier client")};
        return true;
    }
    rank->heard_us = MAX(rank->heard_us, asked_us);
    take_in(group, rank, member);
    group->changes += group->clocks.slowest + group->barriers.slowest != before;
    char *awaited = name_awaited(group, member->rank, member->awaits);
    if (awaited == NULL && member->awaits != FPS_AWAIT_NOTHING && is_step_due(group))
        awaited = g_strdup("the servers");
    uint64_t clocks = fps_clocks_steps(&group->clocks, member->rank);
    *reply = (struct fps_sync_reply){awaited == NULL,
                                     awaited,
                                     clocks,
                                     fps_clocks_steps(&group->barriers, member->rank),
                                     group->clocks.slowest,
                                     fps_group_members(group),
                                     group->version,
                                     member->clocks < group->rolled_back_clock &&
                                         member->awaits != FPS_AWAIT_ALL};
    return true;
}

void fps_group_leave(struct fps_group *group, const struct fps_sync_request *member)
{
    if (member->rank < group->ranks.count &&
        group->ranks.at[member->rank].state == FPS_RANK_TAKEN &&
        group->ranks.at[member->rank].sender == member->sender)
        vacate(group, member->rank);
}

int64_t fps_group_expire(struct fps_group *group, int64_t now_us)
{
    FPS_EACH (rank, group->ranks) {
        bool on_lease =
            rank->state == FPS_RANK_TAKEN || (rank->state == FPS_RANK_EMPTY && group->resumed);
        if (on_lease && now_us - rank->heard_us > group->lease_us) {
            vacate(group, (size_t)(rank - group->ranks.at));
            return rank - group->ranks.at;
        }
    }
    return -1;
}

void fps_group_extend_leases(struct fps_group *group, int64_t pause_us)
{
    FPS_EACH (rank, group->ranks)
        rank->heard_us += pause_us;
}

/* Lets the member of `absent` off the wait that the one of `waiting` is in. */
static void excuse(struct fps_group *group, size_t absent, size_t waiting)
{
    if (group->ranks.at[waiting].awaits == FPS_AWAIT_BARRIER) {
        set_barriers(group, absent, group->barriers.members.at[waiting]);
    } else {
        uint64_t steps = fps_clocks_steps(&group->clocks, waiting) - group->staleness;
        fps_clocks_set(&group->clocks, absent, (struct fps_clock){steps, true});
    }
    group->changes++;
}

static bool is_same_client(const struct fps_group *group, const struct fps_group *other,
                           size_t index)
{
    return index < other->ranks.count && group->ranks.at[index].state == FPS_RANK_TAKEN &&
           other->ranks.at[index].state == FPS_RANK_TAKEN &&
           group->ranks.at[index].process == other->ranks.at[index].process;
}

static int64_t rejoined_us(const struct fps_group *group, const struct fps_group *other,
                           size_t index)
{
    return MAX(group->ranks.at[index].rejoined_us, other->ranks.at[index].rejoined_us);
}

/* A clock goes on without a member that is at a barrier. Otherwise the later comer sits out. */
void fps_group_break_cycles(struct fps_group *group, size_t rank, struct fps_group *other)
{
    for (size_t peer = 0; rank < group->ranks.count && peer < group->ranks.count; peer++) {
        if (!is_same_client(group, other, rank) || !is_same_client(group, other, peer))
            continue;
        enum fps_awaited here = group->ranks.at[rank].awaits, there = other->ranks.at[peer].awaits;
        int64_t ours_us = rejoined_us(group, other, rank),
                theirs_us = rejoined_us(group, other, peer);
        if (MAX(ours_us, theirs_us) == 0 || here == FPS_AWAIT_NOTHING ||
            there == FPS_AWAIT_NOTHING || !holds_up(group, peer, rank, here) ||
            !holds_up(other, rank, peer, there))
            continue;
        if (here != there ? here == FPS_AWAIT_CLOCK : theirs_us > ours_us)
            excuse(group, peer, rank);
        else
            excuse(other, rank, peer);
    }
}

/* In the order of the ranks, so that the sums do not depend on who came first. A step that a member
 * has passed before this run is not taken again, since only some would bring their pushes. */
bool fps_group_next_step(struct fps_group *group, struct fps_commit *commit, uint64_t *clock)
{
    if (!is_step_due(group))
        return false;
    *clock = group->has_leftovers ? 0 : group->clocks.slowest;
    bool is_new = !group->has_leftovers;
    FPS_EACH (rank, group->ranks)
        is_new &= rank->passed_clocks < *clock;
    for (size_t i = 0; i < group->ranks.count; i++) {
        struct fps_rank *rank = &group->ranks.at[i];
        if (rank->state == FPS_RANK_TAKEN)
            *fps_list_add(commit->kept) = rank->sender;
        if (fps_clocks_steps(&group->clocks, i) > *clock)
            continue;
        for (size_t p = 0; p < rank->pushes.count; p++)
            *fps_list_add(commit->accepted) =
                (struct fps_accepted){rank->sender, .sequence = rank->pushes.at[p]};
        fps_list_clear(rank->pushes);
    }
    if (!is_new)
        fps_list_clear(commit->accepted);
    if (is_new && group->rolled_back)
        group->rolled_back_clock = *clock;
    group->rolled_back &= !is_new;
    return true;
}

/* If the group has been replaced meanwhile, the new one still has its leftovers to clear. */
void fps_group_end_step(struct fps_group *group, uint64_t clock, uint64_t version)
{
    if (clock == 0)
        group->has_leftovers = false;
    else if (!group->has_leftovers)
        group->committed = clock;
    group->version = version;
    group->changes++;
}
