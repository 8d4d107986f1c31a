/* Memory reservations. A job starts only when the servers and enough workers have room for it, and
 * a worker takes part only with a *grant*, which may be for fewer threads than it has. Coordinator
 * queue only. */
#pragma once

#include "server/cluster/memory_ledger.h"
#include "server/cluster/server_registry.h"

struct fps_live_job;
struct fps_job_owner;

struct fps_cluster_memory {
    fps_ledger *idle;     /* as if there were no jobs or tables */
    fps_ledger *reserved; /* with all that they hold */
};

/* Makes the ledgers anew, and sets what each daemon has reserved and available. */
void fps_cluster_memory_count(const struct fps_job_owner *owner);
void fps_cluster_memory_clear(struct fps_cluster_memory *memory);

struct fps_grant {
    uint64_t worker;
    unsigned threads;
    uint64_t run_bytes, size_bytes; /* without and with buffers for inputs and messages */
};

struct fps_job_memory {
    GHashTable *grants; /* by worker id, for the current run */
    GHashTable *ranges; /* the job's estimates, by threads */
    struct fps_shard_demand demand;
    uint64_t workers, servers; /* that it allows for */
    uint64_t input_bytes, max_unit_bytes;
};

/* Call anew when the job's plan changes. */
void fps_job_memory_init(struct fps_live_job *job);
void fps_job_memory_clear(struct fps_live_job *job);

/* Has a queued job allow for the workers and servers that there are now. */
void fps_job_update_demand(struct fps_live_job *job);

/* Gives a job that has a run a grant on each worker that has none yet, and has room. */
void fps_job_grant_memory(struct fps_live_job *job);

/* NULL without one. */
const struct fps_grant *fps_job_grant_of(const struct fps_live_job *job, uint64_t worker);

/* Whether there is room for a queued job's tables, and on this many workers: now, or if it
 * `is_alone`. */
bool fps_job_has_memory(const struct fps_live_job *job, uint64_t workers, bool is_alone);

/* Fails if fewer workers than this would have room even with nothing else running. */
bool fps_job_fits_workers(const struct fps_live_job *job, uint64_t workers, GError **error);

/* What a job without room waits for. */
char *fps_job_memory_shortage(const struct fps_live_job *job, uint64_t workers);
