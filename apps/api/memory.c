#include "apps/api/memory.h"

#include "apps/app.h"
#include "common/base/parallel.h"
#include "common/model/sharding.h"

#include <math.h>

#define RUN_BYTES 0x1p20    /* a run's connections, threads and parsed job */
#define THREAD_BYTES 0x1p18 /* the stack and the small allocations of a busy thread */
#define WORKER_UNIT_BYTES                                                                          \
    512                        /* for a unit in the plan, in a task, in its report and its chunks  \
                                */
#define SERVER_UNIT_BYTES 1024 /* the same, and in the scheduler */
#define BLOCK_FLAG_SHARE (1 / 56.0) /* of a table: a byte and a bit for each 64 bytes of rows */
#define STORE_CHUNKS 8              /* in flight at once, with their copies in messages */
#define FRAGMENTATION 1.04          /* the heap, over what is in use in it */

/* As in server/round/push_budget.c. */
#define FREE_PUSH_BYTES 0x1p24
#define MAX_PUSHERS 3

static uint64_t whole_bytes(double size_bytes)
{
    return (uint64_t)ceil(fmin(fmax(size_bytes, 0), 0x1p56));
}

static double tables_bytes(const struct fps_plan *plan)
{
    double size_bytes = 0;
    FPS_EACH (table, plan->tables)
        size_bytes += (double)fps_table_bytes(table);
    return size_bytes;
}

static struct fps_memory_needs needs_of(const fps_job *job, const struct fps_plan *plan,
                                        unsigned threads)
{
    return fps_plan_awaits_sites(plan) ? (struct fps_memory_needs){0}
                                       : job->app->memory(job, plan, threads);
}

/* The largest shard, and the largest sums of one. */
struct shard_sizes {
    double rows_bytes, sums_bytes;
};

static struct shard_sizes shard_sizes_of(const struct fps_plan *plan)
{
    struct shard_sizes sizes = {0};
    FPS_EACH (table, plan->tables) {
        struct fps_sharding sharding = fps_sharding_of(table, FPS_MAX_PAYLOAD_BYTES);
        double rows_bytes = (double)fps_table_bytes(table) / (double)sharding.shards;
        sizes.rows_bytes = fmax(sizes.rows_bytes, rows_bytes);
        sizes.sums_bytes =
            fmax(sizes.sums_bytes, rows_bytes * sizeof(int64_t) / (double)fps_cell_bytes(table));
    }
    return sizes;
}

/* The largest message of a transfer. A reply ends with the shard that passes the payload limit. */
static double message_bytes(const struct fps_plan *plan, double transfer_bytes)
{
    return fmin(transfer_bytes, FPS_MAX_PAYLOAD_BYTES + shard_sizes_of(plan).rows_bytes);
}

/* Workers */

struct worker_parts {
    double fixed_bytes;
    double least_batch_bytes, batch_bytes; /* the rows and the output of one unit, and of all */
    double unit_output_bytes, cache_bytes;
};

/* Top-k keeps the unsent terms twice, and then lists the sent ones among zeros. */
static double encoder_bytes(const fps_job *job, const struct fps_plan *plan)
{
    return job->compress.method == FPS_COMPRESS_TOPK && plan->tables.count > 0
               ? 3 * sizeof(int64_t) * (double)fps_table_cells(plan->tables.at)
               : 0;
}

/* A unit's state is held as it is and as it is staged. */
static double engine_bytes(const fps_job *job, const struct fps_plan *plan, unsigned threads,
                           const struct fps_memory_needs *needs)
{
    double transfer_bytes =
        fmax(needs->rows_bytes, needs->output_bytes) + (double)plan->state_bytes;
    return RUN_BYTES + threads * THREAD_BYTES + (double)plan->units.count * WORKER_UNIT_BYTES +
           2 * (double)plan->state_bytes + 2 * message_bytes(plan, transfer_bytes) +
           (job->app->reads != NULL ? BLOCK_FLAG_SHARE * tables_bytes(plan) : 0) +
           encoder_bytes(job, plan);
}

static struct worker_parts worker_parts_of(const fps_job *job, const struct fps_plan *plan,
                                           unsigned threads)
{
    struct fps_memory_needs needs = needs_of(job, plan, threads);
    double all_bytes = needs.rows_bytes + needs.output_bytes;
    double one_bytes = needs.unit_rows_bytes + needs.unit_output_bytes;
    return (struct worker_parts){engine_bytes(job, plan, threads, &needs) + needs.scratch_bytes,
                                 one_bytes > 0 ? fmin(one_bytes, all_bytes) : all_bytes, all_bytes,
                                 needs.unit_output_bytes, needs.cache_bytes};
}

struct fps_memory_range fps_worker_memory(const fps_job *job, const struct fps_plan *plan,
                                          unsigned threads)
{
    struct worker_parts parts = worker_parts_of(job, plan, threads);
    return (struct fps_memory_range){
        whole_bytes(FRAGMENTATION * (parts.fixed_bytes + parts.least_batch_bytes)),
        whole_bytes(FRAGMENTATION * (parts.fixed_bytes + parts.batch_bytes + parts.cache_bytes))};
}

struct fps_worker_limits fps_worker_limits(const fps_job *job, const struct fps_plan *plan,
                                           unsigned threads, uint64_t memory_bytes)
{
    if (memory_bytes == 0)
        return (struct fps_worker_limits){.cache_bytes = UINT64_MAX};
    struct worker_parts parts = worker_parts_of(job, plan, threads);
    double left_bytes =
        fmax((double)memory_bytes / FRAGMENTATION - parts.fixed_bytes + 1, parts.least_batch_bytes);
    if (left_bytes >= parts.batch_bytes)
        return (struct fps_worker_limits){.cache_bytes =
                                              whole_bytes(left_bytes - parts.batch_bytes)};
    return (struct fps_worker_limits){whole_bytes(left_bytes) + 1,
                                      .unit_output_bytes = whole_bytes(parts.unit_output_bytes)};
}

/* Servers */

/* With the optimizer's slots, and for a lazy table each row's count of steps and its change log. */
static double stored_table_bytes(const struct fps_table *table)
{
    return (double)fps_table_bytes(table) * (double)(1 + table->slots) +
           (table->lazy || table->sparse ? 8 * (double)table->rows : 0);
}

/* The pushes that wait for a commit. A barrier folds them into one sum, a few at a time. */
static double staged_sums_bytes(const fps_job *job, const struct fps_plan *plan,
                                const struct fps_memory_needs *needs, double workers)
{
    bool is_federated = fps_plan_is_federated(plan);
    double units = needs->summing_units + (double)job->sync.backups;
    double pushes = is_federated ? units : fmin(workers, units);
    if (fps_sync_is_asynchronous(&job->sync) || job->sync.mode == FPS_SYNC_CODED)
        return (fmax(workers, is_federated ? units : 0) + (double)job->sync.buffer) *
               needs->push_bytes;
    double all_bytes = fmin(pushes * needs->push_bytes, units * needs->unit_push_bytes);
    if (is_federated || job->sync.mode != FPS_SYNC_BARRIER || pushes <= MAX_PUSHERS)
        return all_bytes;
    return fmin(all_bytes, fmax(MAX_PUSHERS * needs->push_bytes, 2 * FREE_PUSH_BYTES)) +
           needs->sums_bytes;
}

/* A robust rule has each site's update again as floats, and two vectors of doubles. */
static double aggregation_bytes(const fps_job *job, const struct fps_plan *plan,
                                const struct fps_memory_needs *needs)
{
    if (!fps_aggregate_is_robust(&job->aggregate) || plan->tables.count == 0)
        return 0;
    return (double)fps_table_cells(plan->tables.at) *
           (needs->summing_units * sizeof(float) + 2 * sizeof(double));
}

/* Before and after its rounds, a job's blobs pass through the store's threads in chunks. */
static double store_traffic_bytes(const struct fps_plan *plan)
{
    double blobs_bytes = tables_bytes(plan);
    FPS_EACH (unit, plan->units)
        blobs_bytes += (double)unit->size_bytes;
    return fmin(1.5 * blobs_bytes, STORE_CHUNKS * FPS_MAX_PAYLOAD_BYTES);
}

/* The staged pushes, the sums of a commit, and a reply to each worker. A lazy table's rows are
 * copied out for a reply, and then again into its message. */
static double round_bytes(const fps_job *job, const struct fps_plan *plan,
                          const struct fps_memory_needs *needs, unsigned threads, double workers)
{
    double sums_bytes = staged_sums_bytes(job, plan, needs, workers);
    bool is_lazy = plan->tables.count > 0 && plan->tables.at->lazy;
    return (double)plan->state_bytes + aggregation_bytes(job, plan, needs) +
           (needs->assigns_and_sums ? needs->assigned_bytes + sums_bytes
                                    : fmax(needs->assigned_bytes, sums_bytes)) +
           fmin(threads * shard_sizes_of(plan).sums_bytes, needs->sums_bytes) +
           (workers + is_lazy) *
               message_bytes(plan, tables_bytes(plan) + (double)plan->state_bytes);
}

/* A snapshot keeps the old rows of each shard that changes before the checkpoint has it, which on a
 * slow disk is all of them. The checkpoint and the storing of the model each take a message. A
 * restore maps a file as large as the rows. */
uint64_t fps_servers_memory_bytes_for(const fps_job *job, const struct fps_plan *plan,
                                      unsigned threads, uint64_t workers)
{
    struct fps_memory_needs needs = needs_of(job, plan, 1);
    double stored_bytes = (double)plan->state_bytes - needs.final_bytes;
    FPS_EACH (table, plan->tables)
        stored_bytes += stored_table_bytes(table);
    double running_bytes = stored_bytes - needs.constant_bytes +
                           2 * message_bytes(plan, stored_bytes) +
                           round_bytes(job, plan, &needs, threads, (double)workers);
    double restoring_bytes = stored_bytes + message_bytes(plan, stored_bytes);
    double passing_bytes = fmax(fmax(running_bytes, restoring_bytes), store_traffic_bytes(plan));
    return whole_bytes(RUN_BYTES + (double)plan->units.count * SERVER_UNIT_BYTES +
                       FRAGMENTATION * (stored_bytes + passing_bytes));
}

uint64_t fps_servers_memory_bytes(const fps_job *job, const struct fps_plan *plan, unsigned threads)
{
    return fps_servers_memory_bytes_for(job, plan, threads,
                                        MAX(job->min_workers, FPS_USUAL_WORKERS));
}

/* Budgets */

/* Workers are left out, since they may hold few of a table's rows. */
uint64_t fps_table_memory_bytes(const struct fps_table *table, const struct fps_mem_budget *budget)
{
    return whole_bytes(budget->has_client * (double)fps_table_bytes(table) +
                       budget->has_servers * 2 * stored_table_bytes(table));
}

bool fps_plan_check_memory(const struct fps_plan *plan, const struct fps_mem_budget *budget,
                           GError **error)
{
    uint64_t needed_bytes = whole_bytes(budget->has_servers * 3 * (double)plan->state_bytes);
    FPS_EACH (table, plan->tables)
        needed_bytes += fps_table_memory_bytes(table, budget);
    return budget->where == NULL ||
           fps_check_memory(needed_bytes, budget->where, budget->memory_bytes, error);
}

/* A worker that lacks memory for all its threads can run on fewer. */
bool fps_job_check_memory(const fps_job *job, const struct fps_plan *plan,
                          const struct fps_mem_budget *budget, GError **error)
{
    uint64_t workers = budget->workers > 0 ? budget->workers : MAX(job->min_workers, 1);
    double needed_bytes = budget->has_client * tables_bytes(plan);
    if (budget->has_servers)
        needed_bytes += (double)fps_servers_memory_bytes_for(job, plan, fps_core_count(), workers);
    if (budget->workers > 0)
        needed_bytes += FPS_IDLE_SERVER_BYTES +
                        budget->workers * (double)(FPS_IDLE_WORKER_BYTES +
                                                   fps_worker_memory(job, plan, 1).min_bytes);
    return budget->where == NULL ||
           fps_check_memory(whole_bytes(needed_bytes), budget->where, budget->memory_bytes, error);
}
