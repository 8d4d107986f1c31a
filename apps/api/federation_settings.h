/* The section `federation` of a job file, for Byzantine fault-tolerant training: replicas run the
 * job, and sites vote on its models. */
#pragma once

#include "common/base/settings.h"
#include "common/robust/aggregate.h"

#define FPS_DEFAULT_KEEP 8

/* All zeros in a job that does not run on a federation. */
struct fps_federation {
    char **candidates; /* aggregation rules besides aggregate.rule */
    uint64_t keep;
    double grace_seconds, leader_seconds;
};

extern const struct fps_setting fps_federation_settings[];

static inline bool fps_federation_is_set(const struct fps_federation *federation)
{
    return federation->candidates != NULL || federation->keep != 0 ||
           federation->grace_seconds != 0 || federation->leader_seconds != 0;
}

static inline bool fps_federation_has_candidate(const struct fps_federation *federation,
                                                enum fps_aggregate_rule rule)
{
    return federation->candidates != NULL &&
           g_strv_contains((const char *const *)federation->candidates, fps_aggregate_names[rule]);
}

struct fps_job;

/* If the job has this section: refuses the job's keys that conflict with it, and fills in its
 * defaults. */
bool fps_federation_apply_defaults(struct fps_job *job, GError **error);

/* Refuses a job that needs more than `sites` sites. */
bool fps_federation_check_sites(const struct fps_job *job, size_t sites, GError **error);
