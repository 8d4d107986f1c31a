/* Adaptive placement: load balancing by the capacity model.
 *
 * First it lists candidate moves, one unit at a time, from the worker predicted to finish last to
 * the one that would finish first with that unit. Each move records the predicted round and the
 * transfer time so far. Then it keeps the prefix of that list which gains most over the rounds to
 * come, net of its transfers, if the round shortens by more than the noise. On a slow link that may
 * be a few moves or none. */
#include "server/scheduler/max_tree.h"
#include "server/scheduler/placement.h"

#include <math.h>

#define MIN_MARGIN 0.03
#define MAX_MARGIN 0.35
#define MARGIN_PER_NOISE 1.25
#define CLEAR_MARGIN 0.2 /* a smaller saving must be seen in two windows running */
#define CHURN_PRICE 0.15 /* of the round, for moving every unit */

#define MIN_SWAP_GAIN 0.005
#define MAX_SWAP_WORK 500000 /* pairs of units that one search may compare */

/* An imbalance is expected to last a few times as long as it already has. */
#define MIN_HORIZON_ROUNDS 16.0
#define HORIZON_PER_ROUND_SEEN 4.0

/* A unit, with what the search reads of it again and again. */
struct item {
    uint64_t unit, size_bytes;
    double cost;
};

struct load {
    struct fps_speed_model speed;
    unsigned threads;
    FPS_LIST(struct item) movable; /* its units, less those in a candidate move */
    size_t units;
    double cost;
    double seconds, first_seconds; /* predicted, with the moves so far and without them */
    uint64_t fetch_bytes;
};

struct move {
    uint64_t unit, bytes;
    fps_worker_rank from, to;
    double round_seconds, transfer_seconds; /* after this move and all before it */
};

struct builder {
    fps_scheduler *scheduler;
    const fps_capacity *model;
    FPS_LIST(struct load) loads; /* by rank */
    FPS_LIST(struct move) moves;
    struct fps_max_tree latest;   /* by predicted time */
    struct fps_max_tree earliest; /* by the time with a typical unit more */
    double typical_cost, units;
    double round_seconds; /* before any move */
    double margin_seconds;
    bool has_newcomer; /* a worker with nothing, whose idleness is no noise */
    double horizon_rounds, rounds_left;
};

static double seconds_with(const struct load *load, double more_cost, int more_units)
{
    return fps_speed_model_seconds(load->speed, load->threads, load->cost + more_cost,
                                   load->units + (size_t)more_units);
}

static void change_load(struct load *load, double cost, int units)
{
    load->seconds = seconds_with(load, cost, units);
    load->cost += cost;
    load->units += (size_t)units;
}

static void update_trees(struct builder *builder, fps_worker_rank rank)
{
    const struct load *load = &builder->loads.at[rank];
    fps_max_tree_set(&builder->latest, rank, load->seconds);
    if (builder->scheduler->workers.at[rank].present)
        fps_max_tree_set(&builder->earliest, rank, -seconds_with(load, builder->typical_cost, 1));
}

/* Moves already under way count as made. */
static void compute_loads(struct builder *builder, uint64_t group)
{
    const fps_scheduler *scheduler = builder->scheduler;
    fps_list_reset(builder->loads, scheduler->workers.count);
    for (fps_worker_rank s = 0; s < scheduler->workers.count; s++) {
        builder->loads.at[s].speed = fps_capacity_speed(builder->model, s);
        builder->loads.at[s].threads = scheduler->workers.at[s].threads;
    }
    for (size_t u = 0; u < scheduler->plan->units.count; u++) {
        if (scheduler->plan->units.at[u].group != group || scheduler->target[u] == FPS_NO_RANK)
            continue;
        struct load *load = &builder->loads.at[scheduler->target[u]];
        struct item item = {u, scheduler->plan->units.at[u].size_bytes,
                            fps_capacity_cost(builder->model, u)};
        *fps_list_add(load->movable) = item;
        change_load(load, item.cost, 1);
        load->first_seconds = load->seconds;
        builder->typical_cost += (item.cost - builder->typical_cost) / ++builder->units;
    }
    builder->latest = fps_max_tree_new(builder->loads.count);
    builder->earliest = fps_max_tree_new(builder->loads.count);
    for (fps_worker_rank s = 0; s < builder->loads.count; s++) {
        update_trees(builder, s);
        builder->has_newcomer |=
            scheduler->workers.at[s].present && builder->loads.at[s].units == 0;
    }
    const struct load *last = &builder->loads.at[fps_max_tree_first(&builder->latest)];
    builder->round_seconds = last->seconds;
    builder->margin_seconds =
        last->seconds *
        CLAMP(MARGIN_PER_NOISE *
                  fmax(last->speed.noise, fps_capacity_median_speed(builder->model).noise),
              MIN_MARGIN, MAX_MARGIN);
}

static fps_worker_rank best_receiver(struct builder *builder, fps_worker_rank from)
{
    fps_max_tree_set(&builder->earliest, from, -INFINITY); /* until update_trees sets it again */
    fps_worker_rank best = fps_max_tree_first(&builder->earliest);
    return isinf(builder->earliest.keys[best]) ? FPS_NO_RANK : best;
}

static uint64_t bytes_to_fetch(const struct builder *builder, const struct item *item,
                               fps_worker_rank rank)
{
    return fps_scheduler_worker_has_input(&builder->scheduler->workers.at[rank], item->unit)
               ? 0
               : item->size_bytes;
}

/* Of the units that leave the receiver no later than the donor, the one that
 * relieves most time per byte, which puts cached ones first. Failing that, the
 * one that evens the two out best. NULL if every unit would make things worse. */
static struct item *best_unit(const struct builder *builder, fps_worker_rank from,
                              fps_worker_rank to)
{
    const struct load *donor = &builder->loads.at[from];
    struct item *cheapest = NULL;
    struct item *evenest = NULL;
    double max_relief = 0;
    double min_seconds = donor->seconds;
    FPS_EACH (unit, donor->movable) {
        double cost = unit->cost;
        double received = seconds_with(&builder->loads.at[to], cost, 1);
        double relief = cost / (double)(bytes_to_fetch(builder, unit, to) + 1);
        if (received <= seconds_with(donor, -cost, -1) && relief > max_relief) {
            cheapest = unit;
            max_relief = relief;
        } else if (received < min_seconds) {
            evenest = unit;
            min_seconds = received;
        }
    }
    return cheapest != NULL ? cheapest : evenest;
}

static void add_move(struct builder *builder, struct item *unit, fps_worker_rank from,
                     fps_worker_rank to)
{
    struct move move = {unit->unit, bytes_to_fetch(builder, unit, to), from, to, 0, 0};
    struct load *donor = &builder->loads.at[from];
    struct load *receiver = &builder->loads.at[to];
    change_load(donor, -unit->cost, -1);
    change_load(receiver, unit->cost, 1);
    *unit = donor->movable.at[--donor->movable.count];
    receiver->fetch_bytes += move.bytes;
    update_trees(builder, from);
    update_trees(builder, to);
    move.round_seconds = builder->loads.at[fps_max_tree_first(&builder->latest)].seconds;
    /* Receivers fetch side by side, so the slowest of them sets the time. */
    move.transfer_seconds = fmax(
        builder->moves.count > 0 ? builder->moves.at[builder->moves.count - 1].transfer_seconds : 0,
        fps_scheduler_worker_transfer_seconds(&builder->scheduler->workers.at[to],
                                              receiver->fetch_bytes));
    *fps_list_add(builder->moves) = move;
}

/* When every unit is too large to move, a larger one may still trade places with a smaller one. */
static bool add_swap(struct builder *builder, fps_worker_rank from, fps_worker_rank to)
{
    const struct load *donor = &builder->loads.at[from];
    const struct load *receiver = &builder->loads.at[to];
    struct item *pair[2] = {NULL};
    double min_seconds = donor->seconds * (1 - MIN_SWAP_GAIN);
    FPS_EACH (given, donor->movable) {
        FPS_EACH (taken, receiver->movable) {
            double cost = given->cost - taken->cost;
            double seconds = fmax(seconds_with(donor, -cost, 0), seconds_with(receiver, cost, 0));
            if (seconds < min_seconds) {
                pair[0] = given;
                pair[1] = taken;
                min_seconds = seconds;
            }
        }
    }
    if (pair[0] == NULL)
        return false;
    add_move(builder, pair[0], from, to);
    add_move(builder, pair[1], to, from);
    return true;
}

static void find_moves(struct builder *builder)
{
    for (size_t swap_work = 0;;) {
        fps_worker_rank from = fps_max_tree_first(&builder->latest);
        fps_worker_rank to =
            builder->loads.at[from].movable.count > 0 ? best_receiver(builder, from) : FPS_NO_RANK;
        if (to == FPS_NO_RANK)
            return;
        struct item *choice = best_unit(builder, from, to);
        if (choice != NULL) {
            add_move(builder, choice, from, to);
            continue;
        }
        swap_work += builder->loads.at[from].movable.count * builder->loads.at[to].movable.count;
        if (swap_work > MAX_SWAP_WORK || !add_swap(builder, from, to))
            return;
    }
}

/* The rounds that would run faster: those after the transfer, while the imbalance lasts. */
static double paying_rounds(const struct builder *builder, const struct move *last)
{
    double during_transfer = ceil(last->transfer_seconds / builder->round_seconds);
    return CLAMP(builder->rounds_left - during_transfer, 0, builder->horizon_rounds);
}

/* The last move of the best prefix of the candidate moves, or NULL if none is worth making. */
static const struct move *best_prefix(const struct builder *builder, bool count_transfer)
{
    const struct move *best = NULL;
    double best_gain = 0;
    FPS_EACH (move, builder->moves) {
        double saved = builder->round_seconds - move->round_seconds;
        double net = saved - CHURN_PRICE * builder->round_seconds *
                                 (double)(move - builder->moves.at + 1) / builder->units;
        double gain =
            count_transfer ? net * paying_rounds(builder, move) - move->transfer_seconds : net;
        if (saved > builder->margin_seconds && gain > best_gain) {
            best = move;
            best_gain = gain;
        }
    }
    return best;
}

static void add_notices(const struct builder *builder, enum fps_notice_kind kind,
                        const struct move *last, struct fps_notices *notices)
{
    g_autoptr(GHashTable) index = fps_notice_index_new();
    for (const struct move *move = builder->moves.at; move <= last; move++) {
        const struct load *from = &builder->loads.at[move->from];
        const struct load *to = &builder->loads.at[move->to];
        struct fps_notice *notice =
            fps_notice_for(builder->scheduler, notices, index, kind, move->from, move->to);
        notice->units++;
        notice->bytes += move->bytes;
        notice->from_seconds = from->first_seconds;
        notice->to_seconds = to->first_seconds;
        notice->slowdown = (from->speed.rate / from->threads) / (to->speed.rate / to->threads);
        notice->before_seconds = builder->round_seconds;
        notice->after_seconds = last->round_seconds;
        notice->transfer_seconds = last->transfer_seconds;
        notice->rounds = paying_rounds(builder, last);
    }
}

static void decide(const struct builder *builder, struct fps_kind_info *kind,
                   struct fps_notices *notices)
{
    const struct move *chosen = best_prefix(builder, true);
    const struct move *ideal = best_prefix(builder, false);
    if (ideal != NULL && kind->uneven_rounds == kind->window_rounds && !builder->has_newcomer &&
        ideal->round_seconds > builder->round_seconds * (1 - CLEAR_MARGIN))
        return;
    if (chosen != NULL) {
        add_notices(builder, FPS_NOTICE_MOVE, chosen, notices);
        FPS_EACH (move, builder->moves)
            if (move <= chosen)
                fps_scheduler_retarget(builder->scheduler, move->unit, move->to);
    } else if (ideal != NULL && kind->uneven_rounds >= 2 * kind->refused_at) {
        /* A refusal that still holds is announced ever more rarely. */
        add_notices(builder, FPS_NOTICE_REFUSAL, ideal, notices);
        builder->scheduler->moves.refused += (uint64_t)(ideal - builder->moves.at) + 1;
        kind->refused_at = kind->uneven_rounds;
    }
    if (chosen == ideal)
        kind->uneven_rounds = kind->refused_at = 0;
}

static void rebalance(fps_scheduler *scheduler, struct fps_kind_info *kind, double rounds_left,
                      struct fps_notices *notices)
{
    kind->uneven_rounds += kind->window_rounds;
    struct builder builder = {
        .scheduler = scheduler,
        .model = kind->capacity,
        .horizon_rounds = fmax(MIN_HORIZON_ROUNDS, HORIZON_PER_ROUND_SEEN * kind->uneven_rounds),
        .rounds_left = rounds_left,
    };
    compute_loads(&builder, kind->group);
    find_moves(&builder);
    decide(&builder, kind, notices);
    FPS_EACH (load, builder.loads)
        fps_list_clear(load->movable);
    fps_list_clear(builder.loads);
    fps_list_clear(builder.moves);
    fps_max_tree_clear(&builder.latest);
    fps_max_tree_clear(&builder.earliest);
}

const struct fps_placement_policy fps_placement_adaptive = {
    .name = "adaptive", .rebalance = rebalance, .probes = true, .steals = true};
