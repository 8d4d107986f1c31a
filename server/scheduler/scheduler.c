#include "server/scheduler/placement.h"

#include <math.h>
#include <string.h>

/* Rounds shorter than a time slice say little one by one, so they are measured in windows. A noisy
 * cluster gets longer ones. */
#define MIN_WINDOW_SECONDS 0.05
#define WINDOW_SECONDS_PER_NOISE 0.6

#define LATENCY_SECONDS 1e-3
#define ASSUMED_BYTES_PER_SECOND 100e6
#define LINK_MEMORY 0.7

enum {
    MIN_TIMED_BYTES = 32 << 10, /* below this a transfer measures latency, not bandwidth */
    BATCH_UNITS = 64,
    BATCH_BYTES = 16 << 20,
};

static const struct fps_placement_policy place_static = {.name = "static"};
static const struct fps_placement_policy *const policies[] = {
    &fps_placement_adaptive, &place_static, &fps_placement_linear, &fps_placement_queue};

fps_scheduler *fps_scheduler_new(const char *balance, const struct fps_plan *plan)
{
    fps_scheduler *scheduler = g_new0(fps_scheduler, 1);
    scheduler->plan = plan;
    for (size_t i = 0; i < G_N_ELEMENTS(policies); i++)
        if (strcmp(policies[i]->name, balance) == 0)
            scheduler->policy = policies[i];
    g_assert(scheduler->policy != NULL);
    scheduler->owner = g_new(fps_worker_rank, plan->units.count);
    scheduler->target = g_new(fps_worker_rank, plan->units.count);
    for (size_t u = 0; u < plan->units.count; u++)
        scheduler->owner[u] = scheduler->target[u] = FPS_NO_RANK;
    return scheduler;
}

void fps_scheduler_free(fps_scheduler *scheduler)
{
    FPS_EACH (worker, scheduler->workers) {
        g_free(worker->name);
        g_free(worker->has_input);
        fps_list_clear(worker->to_prefetch);
    }
    fps_list_clear(scheduler->workers);
    fps_list_clear(scheduler->temporary_moves);
    for (size_t k = 0; k < FPS_MAX_KINDS; k++)
        g_clear_pointer(&scheduler->kinds[k].capacity, fps_capacity_free);
    g_free(scheduler->owner);
    g_free(scheduler->target);
    g_free(scheduler);
}

fps_worker_rank fps_scheduler_join(fps_scheduler *scheduler, const char *name, unsigned threads)
{
    *fps_list_add(scheduler->workers) = (struct fps_scheduler_worker){
        .name = g_strdup(name),
        .threads = MAX(threads, 1),
        .present = true,
        .has_input = g_malloc0(scheduler->plan->units.count / 8 + 1),
    };
    return (fps_worker_rank)(scheduler->workers.count - 1);
}

static void request_prefetch(fps_scheduler *scheduler, uint64_t unit, fps_worker_rank rank)
{
    if (!fps_scheduler_worker_has_input(&scheduler->workers.at[rank], unit))
        *fps_list_add(scheduler->workers.at[rank].to_prefetch) = unit;
}

void fps_scheduler_retarget(fps_scheduler *scheduler, uint64_t unit, fps_worker_rank rank)
{
    if (fps_scheduler_is_moving(scheduler, unit)) {
        scheduler->workers.at[scheduler->target[unit]].incoming--;
        scheduler->moving--;
    }
    scheduler->target[unit] = rank;
    if (fps_scheduler_is_moving(scheduler, unit)) {
        scheduler->workers.at[rank].incoming++;
        scheduler->moving++;
        request_prefetch(scheduler, unit, rank);
    }
}

static void set_owner(fps_scheduler *scheduler, uint64_t unit, fps_worker_rank rank)
{
    fps_scheduler_retarget(scheduler, unit, scheduler->owner[unit]);
    if (scheduler->owner[unit] != FPS_NO_RANK)
        scheduler->workers.at[scheduler->owner[unit]].owned--;
    scheduler->owner[unit] = scheduler->target[unit] = rank;
    if (rank != FPS_NO_RANK)
        scheduler->workers.at[rank].owned++;
}

void fps_scheduler_transfer(fps_scheduler *scheduler, uint64_t unit, fps_worker_rank rank)
{
    fps_scheduler_loaded(scheduler, rank, unit); /* as it will be once its attempt starts */
    set_owner(scheduler, unit, rank);
    scheduler->moves.units++;
}

void fps_scheduler_assign_site(fps_scheduler *scheduler, uint64_t unit, fps_worker_rank rank)
{
    set_owner(scheduler, unit, rank);
    fps_scheduler_loaded(scheduler, rank, unit);
}

void fps_scheduler_move_temporarily(fps_scheduler *scheduler, uint64_t unit, fps_worker_rank rank)
{
    *fps_list_add(scheduler->temporary_moves) =
        (struct fps_temporary_move){unit, scheduler->owner[unit], scheduler->target[unit]};
    fps_scheduler_loaded(scheduler, rank, unit);
    set_owner(scheduler, unit, rank);
    scheduler->moves.temporary++;
}

/* In reverse order, since a unit may have been moved more than once. */
void fps_scheduler_undo_temporary_moves(fps_scheduler *scheduler)
{
    while (scheduler->temporary_moves.count > 0) {
        const struct fps_temporary_move *move =
            &scheduler->temporary_moves.at[--scheduler->temporary_moves.count];
        if (!scheduler->workers.at[move->owner].present)
            continue;
        set_owner(scheduler, move->unit, move->owner);
        if (scheduler->workers.at[move->target].present)
            fps_scheduler_retarget(scheduler, move->unit, move->target);
    }
}

void fps_scheduler_set_draining(fps_scheduler *scheduler, fps_worker_rank rank, bool draining)
{
    scheduler->workers.at[rank].present = !draining;
    for (size_t u = 0; draining && u < scheduler->plan->units.count; u++)
        if (scheduler->target[u] == rank)
            fps_scheduler_retarget(scheduler, u, scheduler->owner[u]);
}

void fps_scheduler_leave(fps_scheduler *scheduler, fps_worker_rank rank)
{
    fps_scheduler_set_draining(scheduler, rank, true);
    for (size_t u = 0; u < scheduler->plan->units.count; u++)
        if (scheduler->owner[u] == rank)
            set_owner(scheduler, u, FPS_NO_RANK);
    g_clear_pointer(&scheduler->workers.at[rank].has_input, g_free);
    fps_list_clear(scheduler->workers.at[rank].to_prefetch);
}

static int by_load_then_name(const void *a, const void *b)
{
    const struct fps_scheduler_worker *first = *(const struct fps_scheduler_worker *const *)a;
    const struct fps_scheduler_worker *second = *(const struct fps_scheduler_worker *const *)b;
    if (first->owned != second->owned)
        return first->owned < second->owned ? -1 : 1;
    return strcmp(first->name, second->name);
}

bool fps_scheduler_assign_unowned(fps_scheduler *scheduler)
{
    g_autoptr(GPtrArray) present = g_ptr_array_new();
    FPS_EACH (rank, scheduler->workers)
        if (rank->present)
            g_ptr_array_add(present, rank);
    if (present->len == 0)
        return false;
    g_ptr_array_sort(present, by_load_then_name);
    size_t assigned[FPS_MAX_GROUPS] = {0};
    for (size_t u = 0; u < scheduler->plan->units.count; u++) {
        bool owned = scheduler->owner[u] != FPS_NO_RANK;
        if (scheduler->plan->units.at[u].at_site ||
            (owned && scheduler->workers.at[scheduler->target[u]].present))
            continue;
        const struct fps_scheduler_worker *receiver =
            present->pdata[assigned[scheduler->plan->units.at[u].group]++ % present->len];
        fps_worker_rank rank = (fps_worker_rank)(receiver - scheduler->workers.at);
        if (owned) {
            fps_scheduler_retarget(scheduler, u, rank);
        } else {
            set_owner(scheduler, u, rank);
            request_prefetch(scheduler, u, rank);
        }
    }
    return true;
}

fps_worker_rank fps_scheduler_owner(const fps_scheduler *scheduler, uint64_t unit)
{
    return scheduler->owner[unit];
}

bool fps_scheduler_is_moving(const fps_scheduler *scheduler, uint64_t unit)
{
    return scheduler->target[unit] != scheduler->owner[unit];
}

/* Until a kind of round has been timed, any unit may turn out to be in the wrong place. */
bool fps_scheduler_may_move(const fps_scheduler *scheduler, uint64_t kind, uint64_t unit)
{
    return fps_scheduler_is_moving(scheduler, unit) || fps_scheduler_is_on_demand(scheduler) ||
           (scheduler->policy->steals && scheduler->workers.count > 1 &&
            fps_scheduler_model(scheduler, kind) == NULL);
}

const char *fps_scheduler_name(const fps_scheduler *scheduler, fps_worker_rank rank)
{
    return scheduler->workers.at[rank].name;
}

size_t fps_scheduler_owned(const fps_scheduler *scheduler, fps_worker_rank rank)
{
    return scheduler->workers.at[rank].owned;
}

struct fps_move_counts fps_scheduler_moves(const fps_scheduler *scheduler)
{
    return scheduler->moves;
}

static bool still_wants(const fps_scheduler *scheduler, fps_worker_rank rank, uint64_t unit)
{
    return (scheduler->owner[unit] == rank || scheduler->target[unit] == rank) &&
           !fps_scheduler_worker_has_input(&scheduler->workers.at[rank], unit);
}

void fps_scheduler_prefetch(fps_scheduler *scheduler, fps_worker_rank rank,
                            struct fps_prefetch_reply *wanted)
{
    struct fps_scheduler_worker *info = &scheduler->workers.at[rank];
    uint64_t bytes = 0;
    size_t kept = 0;
    FPS_EACH (unit, info->to_prefetch) {
        if (!still_wants(scheduler, rank, *unit))
            continue;
        info->to_prefetch.at[kept++] = *unit;
        if (wanted->units.count < BATCH_UNITS && bytes < BATCH_BYTES) {
            *fps_list_add(wanted->units) = *unit;
            bytes += scheduler->plan->units.at[*unit].size_bytes;
        }
    }
    info->to_prefetch.count = kept;
}

void fps_scheduler_loaded(fps_scheduler *scheduler, fps_worker_rank rank, uint64_t unit)
{
    struct fps_scheduler_worker *worker = &scheduler->workers.at[rank];
    if (!fps_scheduler_worker_has_input(worker, unit) && scheduler->owner[unit] != rank)
        scheduler->moves.bytes += scheduler->plan->units.at[unit].size_bytes;
    worker->has_input[unit / 8] |= (uint8_t)(1U << unit % 8);
}

fps_worker_rank fps_scheduler_still_loading(const fps_scheduler *scheduler)
{
    for (fps_worker_rank rank = 0; rank < scheduler->workers.count; rank++)
        FPS_EACH (unit, scheduler->workers.at[rank].to_prefetch)
            if (scheduler->owner[*unit] == rank && still_wants(scheduler, rank, *unit))
                return rank;
    return FPS_NO_RANK;
}

bool fps_scheduler_is_on_demand(const fps_scheduler *scheduler)
{
    return scheduler->policy->next_unit != NULL;
}

uint64_t fps_scheduler_next_unit(fps_scheduler *scheduler, fps_worker_rank rank, const bool *due)
{
    uint64_t unit = scheduler->policy->next_unit(scheduler, rank, due);
    if (unit != FPS_NO_UNIT && scheduler->owner[unit] != rank)
        fps_scheduler_transfer(scheduler, unit, rank);
    return unit;
}

unsigned fps_scheduler_threads(const fps_scheduler *scheduler, fps_worker_rank rank)
{
    return scheduler->workers.at[rank].threads;
}

void fps_scheduler_transferred(fps_scheduler *scheduler, fps_worker_rank rank,
                               enum fps_transfer_kind kind, uint64_t bytes, double seconds)
{
    struct fps_link_use *link = &scheduler->workers.at[rank].links[kind];
    if (bytes >= MIN_TIMED_BYTES && seconds > 0 && isfinite(seconds))
        *link = (struct fps_link_use){link->bytes * LINK_MEMORY + (double)bytes,
                                      link->seconds * LINK_MEMORY + seconds};
}

double fps_scheduler_worker_transfer_seconds(const struct fps_scheduler_worker *worker,
                                             uint64_t bytes)
{
    double bandwidth = INFINITY;
    for (const struct fps_link_use *link = worker->links; link < worker->links + FPS_TRANSFER_KINDS;
         link++)
        if (link->seconds > 0)
            bandwidth = fmin(bandwidth, link->bytes / link->seconds);
    return bytes == 0
               ? 0
               : LATENCY_SECONDS +
                     (double)bytes / (isinf(bandwidth) ? ASSUMED_BYTES_PER_SECOND : bandwidth);
}

const fps_capacity *fps_scheduler_model(const fps_scheduler *scheduler, uint64_t kind)
{
    const fps_capacity *model = scheduler->kinds[kind].capacity;
    return model != NULL && fps_capacity_is_fitted(model) ? model : NULL;
}

double fps_scheduler_speed(const fps_scheduler *scheduler, uint64_t kind, fps_worker_rank rank)
{
    const fps_capacity *model = fps_scheduler_model(scheduler, kind);
    return model != NULL
               ? fps_capacity_median_speed(model).rate / fps_capacity_speed(model, rank).rate
               : NAN;
}

static void share_changes(fps_scheduler *scheduler, const fps_capacity *leader)
{
    for (size_t k = 0; k < FPS_MAX_KINDS; k++)
        if (scheduler->kinds[k].capacity != NULL && scheduler->kinds[k].capacity != leader)
            fps_capacity_follow(scheduler->kinds[k].capacity, leader);
}

/* Work stealing rates a worker by its timings in the open round. */
static void add_to_round(fps_scheduler *scheduler, uint64_t kind, fps_worker_rank rank,
                         const struct fps_timing *timing)
{
    struct fps_scheduler_worker *info = &scheduler->workers.at[rank];
    info->round_seconds +=
        timing->compute_seconds * (double)MIN(info->threads, timing->count) / info->threads;
    info->round_cost += fps_scheduler_total_cost(scheduler, fps_scheduler_model(scheduler, kind),
                                                 timing->units, timing->count);
    for (size_t i = 0; i < timing->count; i++)
        info->round_cpu_seconds += timing->cpu_seconds[i];
}

void fps_scheduler_observe(fps_scheduler *scheduler, uint64_t kind, fps_worker_rank rank,
                           struct fps_timing timing, bool probe)
{
    fps_capacity **model = &scheduler->kinds[kind].capacity;
    if (*model == NULL)
        *model = fps_capacity_new(scheduler->plan);
    timing.threads = scheduler->workers.at[rank].threads;
    if (probe) {
        fps_capacity_observe_probe(*model, rank, &timing);
        share_changes(scheduler, *model);
    } else {
        timing.continues = scheduler->workers.at[rank].round_cost > 0;
        fps_capacity_observe(*model, rank, &timing);
        add_to_round(scheduler, kind, rank, &timing);
    }
}

bool fps_scheduler_wants_probe(const fps_scheduler *scheduler, fps_worker_rank rank)
{
    const struct fps_scheduler_worker *info = &scheduler->workers.at[rank];
    return scheduler->policy->probes && info->present && !info->probing && info->owned == 0 &&
           info->incoming == 0;
}

void fps_scheduler_set_probing(fps_scheduler *scheduler, fps_worker_rank rank, bool probing)
{
    scheduler->workers.at[rank].probing = probing;
}

/* Kinds that run the same units share a placement, so the one that takes most time decides it. */
static bool leads_its_group(const fps_scheduler *scheduler, const struct fps_kind_info *kind)
{
    for (const struct fps_kind_info *other = scheduler->kinds;
         other < scheduler->kinds + FPS_MAX_KINDS; other++)
        if (other->group == kind->group && other->total_seconds > kind->total_seconds)
            return false;
    return true;
}

void fps_scheduler_end_round(fps_scheduler *scheduler, const struct fps_step *step, double seconds,
                             double rounds_left, struct fps_notices *notices)
{
    struct fps_kind_info *kind = &scheduler->kinds[step->kind];
    kind->group = step->group;
    kind->total_seconds += seconds;
    kind->window_seconds += seconds;
    kind->window_rounds++;
    if (kind->capacity == NULL ||
        kind->window_seconds <
            fmax(MIN_WINDOW_SECONDS,
                 WINDOW_SECONDS_PER_NOISE * fps_capacity_median_speed(kind->capacity).noise))
        return;
    fps_capacity_close_window(kind->capacity);
    share_changes(scheduler, kind->capacity);
    if (scheduler->policy->rebalance != NULL && leads_its_group(scheduler, kind))
        scheduler->policy->rebalance(scheduler, kind, rounds_left, notices);
    kind->window_seconds = kind->window_rounds = 0;
}

GHashTable *fps_notice_index_new(void)
{
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
}

struct fps_notice *fps_notice_for(const fps_scheduler *scheduler, struct fps_notices *notices,
                                  GHashTable *index, enum fps_notice_kind kind,
                                  fps_worker_rank from, fps_worker_rank to)
{
    uint64_t pair = (uint64_t)from * scheduler->workers.count + to;
    size_t position = GPOINTER_TO_SIZE(g_hash_table_lookup(index, &pair));
    if (position == 0) {
        *fps_list_add(notices->list) = (struct fps_notice){.kind = kind,
                                                           .from = scheduler->workers.at[from].name,
                                                           .to = scheduler->workers.at[to].name};
        position = notices->list.count;
        g_hash_table_insert(index, g_memdup2(&pair, sizeof pair), GSIZE_TO_POINTER(position));
    }
    return &notices->list.at[position - 1];
}

void fps_scheduler_hand_over(fps_scheduler *scheduler, const bool *owner_only,
                             struct fps_notices *notices)
{
    FPS_EACH (worker, scheduler->workers) {
        worker->cursor = 0;
        worker->round_seconds = worker->round_cpu_seconds = worker->round_cost = 0;
    }
    if (scheduler->moving == 0)
        return;
    g_autoptr(GHashTable) index = fps_notice_index_new();
    for (size_t u = 0; u < scheduler->plan->units.count; u++) {
        fps_worker_rank to = scheduler->target[u];
        if (!fps_scheduler_is_moving(scheduler, u) || (owner_only != NULL && owner_only[u]) ||
            scheduler->workers.at[to].probing ||
            !fps_scheduler_worker_has_input(&scheduler->workers.at[to], u))
            continue;
        fps_notice_for(scheduler, notices, index, FPS_NOTICE_HANDOVER, scheduler->owner[u], to)
            ->units++;
        fps_scheduler_transfer(scheduler, u, to);
    }
}
