#include "apps/api/policies.h"

#include "apps/app.h"

#include <math.h>
#include <string.h>

enum {
    MAX_STRAGGLERS = 32
};

const struct fps_setting fps_sync_settings[] = {
    FPS_SETTING(struct fps_sync, mode, option, .default_json = "\"barrier\"",
                .choices = FPS_WORDS("barrier", "deadline", "stale", "async", "coded"),
                .help = "when a round has enough"),
    FPS_SETTING(struct fps_sync, backups, count, .max = 10000, .when = "barrier deadline",
                .help = "how many idle workers at once may run copies of late work"),
    FPS_SETTING(struct fps_sync, deadline_seconds, real, .min = 1e-4, .max = 1e6,
                .when = "deadline", .help = "close a round after this long; adaptive by default"),
    FPS_SETTING(struct fps_sync, quorum, real, .default_json = "0.5", .min = 1e-3, .max = 10000,
                .when = "deadline",
                .help = "but not before this many workers have answered; below 1, this share"),
    FPS_SETTING(struct fps_sync, correct_bias, flag, .default_json = "true", .when = "deadline",
                .help = "give more weight to data that often misses the deadline"),
    FPS_SETTING(struct fps_sync, staleness, count, .default_json = "4", .max = 1e6, .when = "stale",
                .help = "how many steps the fastest worker may lead the slowest"),
    FPS_SETTING(struct fps_sync, buffer, count, .default_json = "1", .min = 1, .max = 10000,
                .when = "async", .help = "apply contributions once this many have arrived"),
    FPS_SETTING(struct fps_sync, stragglers, count, .default_json = "1", .min = 1,
                .max = MAX_STRAGGLERS, .when = "coded",
                .help = "how many workers a round can do without"),
    FPS_SETTING(struct fps_sync, code, option, .default_json = "\"auto\"",
                .choices = FPS_WORDS("auto", "fractional", "cyclic"), .when = "coded",
                .help = "how copies are laid out; chosen from the number of workers by default"),
    {0},
};

const struct fps_setting fps_select_settings[] = {
    FPS_SETTING(struct fps_select, policy, option, .default_json = "\"auto\"",
                .choices = FPS_WORDS("auto", "all", "random", "utility"),
                .help = "how the sites, or the units, of an SGD round are chosen"),
    FPS_SETTING(struct fps_select, count, count, .min = 1, .max = FPS_MAX_UNITS,
                .when = "auto random utility", .help = "how many are chosen"),
    {0},
};

const struct fps_setting fps_compress_settings[] = {
    FPS_SETTING(struct fps_compress, method, option, .default_json = "\"none\"",
                .choices = FPS_WORDS("none", "fp16", "topk", "qsgd"),
                .help = "how gradients are made smaller before they are pushed"),
    FPS_SETTING(struct fps_compress, fraction, real, .default_json = "0.03", .min = 1e-6, .max = 1,
                .when = "topk", .help = "the share of the values that is sent"),
    FPS_SETTING(struct fps_compress, bits, count, .default_json = "4", .min = 2, .max = 8,
                .when = "qsgd", .help = "for each value, its sign included"),
    {0},
};

const struct fps_setting fps_aggregate_settings[] = {
    FPS_SETTING(struct fps_aggregate, rule, option, .default_json = "\"mean\"",
                .choices = fps_aggregate_names, .help = "how the updates of a round become one"),
    FPS_SETTING(struct fps_aggregate, faulty, optional, .max = FPS_MAX_FAULTY,
                .help = "how many sites may lie; 0 for the rule mean, and otherwise 1"),
    {0},
};

bool fps_aggregate_check(const struct fps_aggregate *aggregate, uint64_t sites, const char *key,
                         GError **error)
{
    uint64_t needed = fps_aggregate_min_sites(aggregate);
    return sites >= needed ||
           fps_fail(error, FPS_INVALID,
                    "%s: %" G_GUINT64_FORMAT " is too few; the rule %s needs %" G_GUINT64_FORMAT
                    " sites when %" G_GUINT64_FORMAT " may be faulty",
                    key, sites, fps_aggregate_names[aggregate->rule], needed,
                    aggregate->faulty.value);
}

const char *fps_policies_inexact_key(const fps_job *job)
{
    if (fps_aggregate_is_robust(&job->aggregate))
        return "aggregate";
    if (fps_federation_is_set(&job->federation))
        return "federation";
    if (job->sync.mode != FPS_SYNC_BARRIER && job->sync.mode != FPS_SYNC_CODED)
        return "sync.mode";
    if (job->select.policy > FPS_SELECT_ALL || job->select.count > 0)
        return "select";
    return job->compress.method != FPS_COMPRESS_NONE ? "compress.method" : NULL;
}

const char *fps_policies_unrepeatable_key(const fps_job *job)
{
    if (job->sync.mode != FPS_SYNC_BARRIER && job->sync.mode != FPS_SYNC_CODED)
        return "sync.mode";
    if (job->select.policy == FPS_SELECT_UTILITY)
        return "select.policy";
    return job->compress.method != FPS_COMPRESS_NONE ? "compress.method" : NULL;
}

static bool refuse(const char *key, const char *reason, GError **error)
{
    return fps_fail(error, FPS_INVALID, "%s: does not apply, because %s", key, reason);
}

static bool check_app(const fps_job *job, GError **error)
{
    const char *key = job->sync.mode != FPS_SYNC_BARRIER      ? "sync.mode"
                      : job->select.policy != FPS_SELECT_AUTO ? "select"
                                                              : fps_policies_inexact_key(job);
    if (key != NULL && !job->app->sends_gradients)
        return fps_fail(error, FPS_INVALID,
                        "%s: does not apply, because %s needs every unit's exact result in every "
                        "round; \"balance\" and \"sync.backups\" deal with its stragglers",
                        key, job->app->name);
    return job->input.dataset == NULL || job->app->sites != NULL ||
           fps_fail(error, FPS_INVALID,
                    "input.dataset: does not apply, because %s needs all its data in one place",
                    job->app->name);
}

static bool check_sites(const fps_job *job, GError **error)
{
    const char *reason = "the job has input.dataset, and a site's records may not be copied to "
                         "another worker";
    if (job->input.dataset == NULL)
        return job->select.policy != FPS_SELECT_UTILITY ||
               refuse("select.policy",
                      "\"utility\" chooses among sites, and without input.dataset "
                      "the units are all alike",
                      error);
    if (job->units != 0)
        return refuse("units", "the job has input.dataset, and each site is one unit", error);
    if (job->sync.backups > 0)
        return refuse("sync.backups", reason, error);
    if (job->sync.mode == FPS_SYNC_CODED)
        return refuse("sync.mode", reason, error);
    if (job->select.policy > FPS_SELECT_ALL && job->select.count == 0)
        return fps_fail(error, FPS_INVALID, "select.count: missing; say how many sites to choose");
    return strcmp(job->balance, "static") == 0 || refuse("balance", reason, error);
}

static bool check_combinations(const fps_job *job, GError **error)
{
    const struct fps_sync *sync = &job->sync;
    bool selects = job->select.policy != FPS_SELECT_AUTO || job->select.count > 0;
    bool some_sites = job->input.dataset != NULL && job->select.count > 0;
    if (sync->quorum > 1 && sync->quorum != (double)(uint64_t)sync->quorum)
        return fps_fail(error, FPS_INVALID,
                        "sync.quorum: expected a share below 1, or a whole number of workers");
    if (sync->mode == FPS_SYNC_CODED && job->compress.method != FPS_COMPRESS_NONE)
        return refuse("compress.method",
                      "sync.mode is \"coded\", and decoding would multiply the errors "
                      "of compression",
                      error);
    if (sync->mode == FPS_SYNC_CODED && strcmp(job->balance, "static") != 0)
        return refuse("balance", "sync.mode is \"coded\", and the code decides where units are",
                      error);
    if (sync->mode == FPS_SYNC_STALE && some_sites)
        return refuse("select", "sync.mode is \"stale\", which needs every site to take part",
                      error);
    if (fps_sync_is_asynchronous(sync) && selects && job->input.dataset == NULL)
        return refuse("select",
                      "with sync.mode \"stale\" or \"async\", each worker goes through "
                      "all its units at its own speed",
                      error);
    if ((sync->mode != FPS_SYNC_BARRIER || sync->backups > 0) && strcmp(job->balance, "queue") == 0)
        return refuse("balance",
                      "\"queue\" gives units no owner that could be late; it needs "
                      "sync.mode \"barrier\" and no sync.backups",
                      error);
    return true;
}

static bool check_aggregate(const fps_job *job, GError **error)
{
    const struct fps_aggregate *aggregate = &job->aggregate;
    if (!fps_aggregate_is_robust(aggregate))
        return true;
    if (job->input.dataset == NULL)
        return refuse("aggregate",
                      "it combines the updates of sites, and the job has no input.dataset", error);
    if (fps_sync_is_asynchronous(&job->sync))
        return refuse("sync.mode",
                      "aggregate.rule and aggregate.faulty need updates that were made "
                      "from one model, which \"stale\" and \"async\" do not give",
                      error);
    return fps_aggregate_check(aggregate, FPS_MAX_SITES,
                               "aggregate.faulty: the most sites that a job can have", error) &&
           (job->select.count == 0 ||
            fps_aggregate_check(aggregate, job->select.count, "select.count", error));
}

bool fps_policies_apply_defaults(fps_job *job, GError **error)
{
    bool pinned = job->input.dataset != NULL || job->sync.mode == FPS_SYNC_CODED;
    if (job->balance == NULL)
        job->balance = g_strdup(pinned ? "static" : "adaptive");
    if (job->sync.mode == FPS_SYNC_CODED)
        job->min_workers = MAX(job->min_workers, job->sync.stragglers + 1);
    if (!job->aggregate.faulty.is_set)
        job->aggregate.faulty =
            (struct fps_optional){true, job->aggregate.rule != FPS_AGGREGATE_MEAN};
    job->min_workers = MAX(job->min_workers, fps_aggregate_min_sites(&job->aggregate));
    return check_app(job, error) && check_sites(job, error) && check_combinations(job, error) &&
           check_aggregate(job, error);
}

enum {
    DRAWN_UNITS = 4,
    MIN_EPOCH_ROUNDS = 16, /* as many as 64 units make */
};

/* The default units of a large input are all of one size, so drawing more of them leaves their
 * local steps as they are. Adam and AdaGrad then reach the same loss in fewer, larger rounds. Plain
 * SGD does not, because the mean over more units shrinks the steps of rare features. */
size_t fps_draw_count(const fps_job *job, size_t units, enum fps_optimizer_kind optimizer)
{
    if (job->select.count > 0)
        return MIN(job->select.count, units);
    size_t count = DRAWN_UNITS;
    if (job->units == 0 && (optimizer == FPS_OPTIMIZER_ADAM || optimizer == FPS_OPTIMIZER_ADAGRAD))
        count = MAX(count, MIN(units / MIN_EPOCH_ROUNDS, (size_t)sqrt((double)units)));
    return MIN(count, units);
}
