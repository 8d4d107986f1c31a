/* The sections of a job file that choose a round's policies: synchronization and stragglers (sync),
 * participant selection (select), gradient compression (compress) and robust aggregation
 * (aggregate). */
#pragma once

#include "common/base/settings.h"
#include "common/model/optimizer.h"
#include "common/robust/aggregate.h"

enum fps_sync_mode {
    FPS_SYNC_BARRIER,
    FPS_SYNC_DEADLINE,
    FPS_SYNC_STALE,
    FPS_SYNC_ASYNC,
    FPS_SYNC_CODED,
};

enum fps_code {
    FPS_CODE_AUTO,
    FPS_CODE_FRACTIONAL,
    FPS_CODE_CYCLIC,
};

/* Members that do not apply to the mode are zero. */
struct fps_sync {
    unsigned mode; /* enum fps_sync_mode */
    uint64_t backups;
    double deadline_seconds; /* 0 for an adaptive deadline */
    double quorum;           /* below 1 a share of the round's workers, or else their number */
    bool correct_bias;
    uint64_t staleness;
    uint64_t buffer;
    uint64_t stragglers;
    unsigned code; /* enum fps_code */
};

enum fps_select_policy {
    FPS_SELECT_AUTO, /* all sites, or a few units; random if there is a count */
    FPS_SELECT_ALL,
    FPS_SELECT_RANDOM,
    FPS_SELECT_UTILITY,
};

struct fps_select {
    unsigned policy; /* enum fps_select_policy */
    uint64_t count;
};

enum fps_compress_method {
    FPS_COMPRESS_NONE,
    FPS_COMPRESS_FP16,
    FPS_COMPRESS_TOPK,
    FPS_COMPRESS_QSGD,
};

struct fps_compress {
    unsigned method; /* enum fps_compress_method */
    double fraction;
    uint64_t bits;
};

struct fps_aggregate {
    unsigned rule; /* enum fps_aggregate_rule */
    struct fps_optional faulty;
};

extern const struct fps_setting fps_sync_settings[], fps_select_settings[], fps_compress_settings[],
    fps_aggregate_settings[];

static inline bool fps_aggregate_is_robust(const struct fps_aggregate *aggregate)
{
    return aggregate->rule != FPS_AGGREGATE_MEAN || aggregate->faulty.value > 0;
}

static inline uint64_t fps_aggregate_min_sites(const struct fps_aggregate *aggregate)
{
    return fps_aggregate_min_updates(aggregate->rule, aggregate->faulty.value);
}

/* Fails, naming `key`, if the rule needs more than `sites`. */
bool fps_aggregate_check(const struct fps_aggregate *aggregate, uint64_t sites, const char *key,
                         GError **error);

static inline bool fps_sync_is_asynchronous(const struct fps_sync *sync)
{
    return sync->mode == FPS_SYNC_STALE || sync->mode == FPS_SYNC_ASYNC;
}

struct fps_job;

/* The key of a policy that gives up exact sums over all units, or NULL if the job has none. */
const char *fps_policies_inexact_key(const struct fps_job *job);

/* The key of a policy that makes the model depend on the cluster or its speed, or NULL. */
const char *fps_policies_unrepeatable_key(const struct fps_job *job);

/* Refuses policies that cannot apply to the app or to each other, and fills in what they imply. */
bool fps_policies_apply_defaults(struct fps_job *job, GError **error);

/* How many of `units` a sampled round draws, unless it takes all. */
size_t fps_draw_count(const struct fps_job *job, size_t units, enum fps_optimizer_kind optimizer);
