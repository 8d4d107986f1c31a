/* Reserving memory for live jobs, on the servers and on each worker. */
#include "server/jobs/job_memory.h"

#include "apps/api/memory.h"
#include "server/jobs/job_private.h"

enum {
    FETCHED_UNITS = 2,     /* that a worker fetches at once, each of them held twice */
    ESTIMATED_SERVERS = 2, /* whose messages a worker's estimate covers */
};

/* A run keeps the reservation that it began with, so that allows for a few workers to join. */
void fps_job_update_demand(fps_live_job *job)
{
    const fps_job *settings = job->submitted->job;
    uint64_t serving = fps_membership_serving(job->owner->membership, settings->input.dataset);
    uint64_t workers = MAX(MAX(serving, settings->min_workers), FPS_USUAL_WORKERS);
    if (workers != job->memory.workers)
        job->memory.demand = fps_job_demand(job->submitted, job->memory.workers = workers);
    job->memory.servers = fps_server_registry_usable_count(job->owner->servers);
}

void fps_job_memory_init(fps_live_job *job)
{
    const fps_submitted_job *submitted = job->submitted;
    job->memory = (struct fps_job_memory){
        .grants = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free),
        .ranges = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    fps_job_update_demand(job);
    FPS_EACH (unit, submitted->plan.units) {
        job->memory.input_bytes += unit->size_bytes;
        job->memory.max_unit_bytes = MAX(job->memory.max_unit_bytes, unit->size_bytes);
    }
}

void fps_job_memory_clear(fps_live_job *job)
{
    g_hash_table_unref(job->memory.grants);
    g_hash_table_unref(job->memory.ranges);
}

static const struct fps_memory_range *range_of(const fps_live_job *job, unsigned threads)
{
    struct fps_memory_range *range =
        g_hash_table_lookup(job->memory.ranges, GUINT_TO_POINTER(threads));
    if (range == NULL) {
        range = g_new(struct fps_memory_range, 1);
        *range = fps_worker_memory(job->submitted->job, &job->submitted->plan, threads);
        g_hash_table_insert(job->memory.ranges, GUINT_TO_POINTER(threads), range);
    }
    return range;
}

/* For the inputs that are in use, and for messages with further servers. Other inputs stay only in
 * memory that nobody has reserved. */
static uint64_t buffer_bytes(const fps_live_job *job, unsigned threads)
{
    const struct fps_job_memory *memory = &job->memory;
    uint64_t more_servers = memory->servers - MIN(memory->servers, ESTIMATED_SERVERS);
    return MIN((threads + 2 * FETCHED_UNITS) * memory->max_unit_bytes, 2 * memory->input_bytes) +
           MIN(more_servers * 2 * FPS_MAX_PAYLOAD_BYTES, range_of(job, threads)->min_bytes);
}

static uint64_t min_bytes(const fps_live_job *job, unsigned threads)
{
    return range_of(job, threads)->min_bytes + buffer_bytes(job, threads);
}

/* As many threads as fit in `offer_bytes`, which may be none. A job that cannot have all that it
 * could use leaves a quarter of the rest, for inputs and for small jobs. */
static struct fps_grant grant_within(const fps_live_job *job, const struct fps_worker_entry *worker,
                                     uint64_t offer_bytes)
{
    unsigned threads = 0;
    for (unsigned too_many = worker->threads + 1, next = worker->threads; next > threads;
         next = (threads + too_many) / 2)
        *(min_bytes(job, next) <= offer_bytes ? &threads : &too_many) = next;
    struct fps_grant grant = {.worker = worker->id};
    if (threads == 0)
        return grant;
    const struct fps_memory_range *range = range_of(job, threads);
    uint64_t spare_bytes = offer_bytes - min_bytes(job, threads);
    uint64_t wanted_bytes = range->max_bytes - range->min_bytes;
    grant.threads = threads;
    grant.run_bytes = range->min_bytes + (wanted_bytes + job->memory.input_bytes <= spare_bytes
                                              ? wanted_bytes
                                              : MIN(wanted_bytes, spare_bytes / 4 * 3));
    grant.size_bytes = grant.run_bytes + buffer_bytes(job, threads);
    return grant;
}

static bool may_take_part(const fps_live_job *job, const struct fps_worker_entry *worker)
{
    return fps_is_serving(worker) && fps_holds_dataset(worker, job->submitted->job->input.dataset);
}

const struct fps_grant *fps_job_grant_of(const fps_live_job *job, uint64_t worker)
{
    return g_hash_table_lookup(job->memory.grants, &worker);
}

static bool lacks_grant(const fps_live_job *job, const struct fps_worker_entry *worker)
{
    return may_take_part(job, worker) && fps_job_grant_of(job, worker->id) == NULL;
}

static void record_grant(fps_live_job *job, const struct fps_worker_entry *worker,
                         struct fps_grant grant)
{
    struct fps_grant *kept = g_memdup2(&grant, sizeof grant);
    g_hash_table_replace(job->memory.grants, &kept->worker, kept);
    if (grant.threads < worker->threads)
        fps_job_event(job, "job_low_memory",
                      json_pack("{ss si}", "worker", worker->name, "threads", (int)grant.threads),
                      "using %u of the %u threads of worker %s, which has no memory for more",
                      grant.threads, worker->threads, worker->name);
    fps_live_job_on_worker(job, worker);
}

/* Workers that share a limit are offered equal parts of it. If those are too small, some of the
 * workers get the least that will do. */
void fps_job_grant_memory(fps_live_job *job)
{
    fps_ledger *ledger = job->owner->memory->reserved;
    const struct fps_membership *membership = job->owner->membership;
    g_autofree uint64_t *offers = g_new0(uint64_t, membership->workers.count + 1);
    FPS_EACH (worker, membership->workers)
        if (lacks_grant(job, worker))
            offers[worker - membership->workers.at] =
                MAX(fps_ledger_share(ledger, &worker->limits, FPS_WORKERS), min_bytes(job, 1));
    FPS_EACH (worker, membership->workers) {
        uint64_t offer_bytes = offers[worker - membership->workers.at];
        if (offer_bytes == 0 || job->tables == NULL)
            continue;
        uint64_t free_bytes = fps_ledger_share(ledger, &worker->limits, FPS_ONE_DAEMON);
        struct fps_grant grant = grant_within(job, worker, MIN(offer_bytes, free_bytes));
        if (grant.threads == 0)
            continue;
        fps_ledger_reserve(ledger, &worker->limits, grant.size_bytes);
        record_grant(job, worker, grant);
    }
}

struct fit {
    bool on_servers;
    size_t workers;     /* that have room for one thread beside the tables, up to those wanted */
    uint64_t max_bytes; /* that any of the others has */
};

static struct fit try_to_fit(const fps_live_job *job, bool is_alone, uint64_t wanted)
{
    fps_ledger *ledger = is_alone ? job->owner->memory->idle : job->owner->memory->reserved;
    struct fps_shard_demand demand = job->memory.demand;
    demand.is_alone = is_alone;
    g_autoptr(GPtrArray) servers = fps_server_registry_choose(job->owner->servers, demand, NULL, 0);
    struct fit fit = {.on_servers = servers->len > 0};
    size_t mark = fps_ledger_mark(ledger);
    for (guint i = 0; i < servers->len; i++)
        fps_ledger_reserve(ledger, &((fps_server_entry *)servers->pdata[i])->limits,
                           demand.memory_bytes / servers->len);
    FPS_EACH (worker, job->owner->membership->workers) {
        if (!may_take_part(job, worker) || fit.workers == wanted)
            continue;
        uint64_t free_bytes = fps_ledger_share(ledger, &worker->limits, FPS_ONE_DAEMON);
        bool fits = min_bytes(job, 1) <= free_bytes;
        fps_ledger_reserve(ledger, &worker->limits, fits ? min_bytes(job, 1) : 0);
        fit.workers += fits;
        fit.max_bytes = MAX(fit.max_bytes, fits ? 0 : free_bytes);
    }
    fps_ledger_undo(ledger, mark);
    return fit;
}

bool fps_job_has_memory(const fps_live_job *job, uint64_t workers, bool is_alone)
{
    struct fit fit = try_to_fit(job, is_alone, workers);
    return fit.on_servers && fit.workers == workers;
}

bool fps_job_fits_workers(const fps_live_job *job, uint64_t workers, GError **error)
{
    struct fit alone = try_to_fit(job, true, workers);
    return !alone.on_servers || alone.workers == workers ||
           fps_check_memory(min_bytes(job, 1), "a worker", alone.max_bytes, error);
}

char *fps_job_memory_shortage(const fps_live_job *job, uint64_t workers)
{
    g_autoptr(GError) error = NULL;
    if (job->tables == NULL && !fps_check_memory(job->memory.demand.memory_bytes, "the servers",
                                                 job->owner->server->job_memory_bytes, &error))
        return g_strconcat("more shard servers; ", error->message, NULL);
    if (!fps_job_fits_workers(job, workers, &error))
        return g_strconcat("a worker with more memory; ", error->message, NULL);
    bool on_servers = job->tables != NULL || try_to_fit(job, false, workers).on_servers;
    g_autofree char *size =
        g_format_size(on_servers ? min_bytes(job, 1) : job->memory.demand.memory_bytes);
    return g_strdup_printf("its turn: other jobs or tables hold the %s memory, and it needs %s",
                           on_servers ? "workers'" : "servers'", size);
}

static void add_workers(const struct fps_job_owner *owner, fps_ledger *ledger)
{
    FPS_EACH (worker, owner->membership->workers)
        if (worker->health != FPS_DEAD)
            fps_ledger_add_daemon(ledger, &worker->limits, FPS_WORKERS, FPS_IDLE_WORKER_BYTES);
}

static uint64_t granted_bytes(const struct fps_job_owner *owner, uint64_t worker)
{
    uint64_t size_bytes = 0;
    for (guint i = 0; i < owner->jobs->len; i++) {
        const struct fps_grant *grant = fps_job_grant_of(owner->jobs->pdata[i], worker);
        size_bytes += grant != NULL ? grant->size_bytes : 0;
    }
    return size_bytes;
}

void fps_cluster_memory_count(const struct fps_job_owner *owner)
{
    struct fps_cluster_memory *memory = owner->memory;
    fps_cluster_memory_clear(memory);
    fps_server_registry_add_daemons(owner->servers, memory->idle = fps_ledger_new());
    fps_server_registry_add_daemons(owner->servers, memory->reserved = fps_ledger_new());
    add_workers(owner, memory->reserved);
    FPS_EACH (worker, owner->membership->workers)
        if (worker->health != FPS_DEAD)
            fps_ledger_reserve(memory->reserved, &worker->limits,
                               worker->reserved_bytes = granted_bytes(owner, worker->id));
    fps_server_registry_count_memory(owner->servers, memory->idle, memory->reserved);
    /* Only now, so that tables' default limits do not change as workers come and go. */
    add_workers(owner, memory->idle);
    FPS_EACH (worker, owner->membership->workers) {
        worker->memory_bytes =
            fps_ledger_share(memory->idle, &worker->limits, FPS_WORKERS) + FPS_IDLE_WORKER_BYTES;
        worker->available_bytes = worker->reserved_bytes +
                                  fps_ledger_share(memory->reserved, &worker->limits, FPS_WORKERS);
    }
}

void fps_cluster_memory_clear(struct fps_cluster_memory *memory)
{
    g_clear_pointer(&memory->idle, fps_ledger_free);
    g_clear_pointer(&memory->reserved, fps_ledger_free);
}
