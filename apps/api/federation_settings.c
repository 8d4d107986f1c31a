#include "apps/api/federation_settings.h"

#include "apps/api/job.h"
#include "common/base/text.h"

#define GRACE_SECONDS 5.0
#define LEADER_SECONDS 2.0

const struct fps_setting fps_federation_settings[] = {
    FPS_SETTING(struct fps_federation, candidates, texts,
                .help = "further rules, each of which offers the sites a model to vote on"),
    FPS_SETTING(struct fps_federation, keep, count, .min = 1, .max = 1000,
                .help = "how many heads keep their weights; 8 by default"),
    FPS_SETTING(struct fps_federation, grace_seconds, real, .min = 1e-3, .max = 1e6,
                .help =
                    "once enough sites have answered, wait this long for the rest; 5 by default"),
    FPS_SETTING(struct fps_federation, leader_seconds, real, .min = 1e-2, .max = 3600,
                .help = "replace a leader that has proposed nothing for this long; 2 by default"),
    {0},
};

static bool check_keys(const fps_job *job, GError **error)
{
    if (job->input.dataset == NULL)
        return fps_fail(error, FPS_INVALID,
                        "input.dataset: missing; a federation trains on its sites' own data");
    if (job->test.holdout_every == 0)
        return fps_fail(error, FPS_INVALID,
                        "test.holdout_every: missing; the sites of a federation vote by the loss "
                        "on records that they hold out");
    if (job->priority != 0)
        return fps_fail(error, FPS_INVALID,
                        "priority: does not apply, because a federation has no queue");
    const char *key = job->sync.mode != FPS_SYNC_BARRIER                             ? "sync"
                      : job->select.policy > FPS_SELECT_ALL || job->select.count > 0 ? "select"
                      : job->compress.method != FPS_COMPRESS_NONE                    ? "compress"
                                                                                     : NULL;
    return key == NULL ||
           fps_fail(error, FPS_INVALID,
                    "%s: does not apply, because a federation asks every site for its whole "
                    "update, and goes on without late sites after federation.grace_seconds",
                    key);
}

bool fps_federation_apply_defaults(fps_job *job, GError **error)
{
    struct fps_federation *federation = &job->federation;
    if (!fps_federation_is_set(federation))
        return true;
    for (char **rule = federation->candidates; rule != NULL && *rule != NULL; rule++) {
        g_autofree char *advice = fps_text_suggest(*rule, fps_aggregate_names);
        if (!g_strv_contains(fps_aggregate_names, *rule))
            return fps_fail(error, FPS_INVALID, "federation.candidates: unknown rule \"%.60s\"; %s",
                            *rule, advice);
    }
    if (federation->keep == 0)
        federation->keep = FPS_DEFAULT_KEEP;
    if (federation->grace_seconds == 0)
        federation->grace_seconds = GRACE_SECONDS;
    if (federation->leader_seconds == 0)
        federation->leader_seconds = LEADER_SECONDS;
    return check_keys(job, error);
}

bool fps_federation_check_sites(const fps_job *job, size_t sites, GError **error)
{
    uint64_t faulty = job->aggregate.faulty.value;
    if (sites <= 3 * faulty)
        return fps_fail(error, FPS_INVALID,
                        "the job has %zu site%s, and a vote needs %" G_GUINT64_FORMAT
                        " when aggregate.faulty is %" G_GUINT64_FORMAT,
                        sites, fps_plural(sites), 3 * faulty + 1, faulty);
    for (unsigned rule = 0; rule < FPS_AGGREGATE_RULES; rule++)
        if ((rule == job->aggregate.rule || fps_federation_has_candidate(&job->federation, rule)) &&
            !fps_aggregate_check(&(struct fps_aggregate){rule, job->aggregate.faulty}, sites,
                                 "the job's sites", error))
            return false;
    return sites >= job->min_workers ||
           fps_fail(error, FPS_INVALID, "min_workers: the job has only %zu site%s", sites,
                    fps_plural(sites));
}
