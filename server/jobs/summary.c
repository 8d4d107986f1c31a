#include <config.h>

#include "server/jobs/summary.h"

#include "apps/api/outcome.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#include <math.h>

enum {
    SUMMARY_VERSION = 1
};

static json_t *metrics_json(char *const *names, const double *values)
{
    json_t *metrics = json_object();
    for (size_t i = 0; names != NULL && names[i] != NULL; i++)
        if (!isnan(values[i]))
            json_object_set_new(metrics, names[i], fps_json_real(values[i]));
    return metrics;
}

static json_t *site_json(const struct fps_site_report *site)
{
    struct fps_digest_text content = fps_digest_text(&site->content);
    return json_pack("{so ss}", "records", fps_json_count(site->records), "digest", content.hex);
}

static json_t *worker_json(const struct fps_run_worker_info *worker)
{
    return json_pack(
        "{ss so so so so so so so so so so so* so*}", "name", worker->name, "units",
        fps_json_count(worker->units), "busy_seconds", fps_json_seconds(worker->busy_seconds),
        "cpu_seconds", fps_json_seconds(worker->cpu_seconds), "threads",
        fps_json_count(worker->threads), "flexps_version", fps_json_text(worker->platform->version),
        "cpu", fps_json_text(worker->platform->cpu), "blas",
        fps_json_text(*worker->blas != '\0' ? worker->blas : NULL), "counted",
        fps_json_count(worker->counted), "missed", fps_json_count(worker->missed), "cached_bytes",
        fps_json_count(worker->cached_bytes), "site",
        worker->site != NULL && fps_digest_is_set(&worker->site->content) ? site_json(worker->site)
                                                                          : NULL,
        "faults",
        worker->faults > 0 ? json_pack("{so so}", "count", fps_json_count(worker->faults), "last",
                                       fps_json_text(worker->fault))
                           : NULL);
}

static json_t *stragglers_json(const struct fps_straggler_counts *counts)
{
    return json_pack("{so so so}", "missed", fps_json_count(counts->missed), "backups",
                     fps_json_count(counts->backups), "backups_won",
                     fps_json_count(counts->backups_won));
}

static json_t *workers_json(const fps_run *run)
{
    json_t *workers = json_array();
    for (size_t i = 0; run != NULL && i < fps_run_worker_count(run); i++) {
        struct fps_run_worker_info worker = fps_run_worker(run, i);
        if (worker.present || worker.busy_seconds > 0)
            json_array_append_new(workers, worker_json(&worker));
    }
    return workers;
}

/* The last step is the learner, which is given the time that the other steps leave. */
static json_t *plan_json(const struct fps_plan *plan, const struct fps_progress *progress)
{
    json_t *explain = json_loads(plan->explain != NULL ? plan->explain : "", 0, NULL);
    json_t *steps = json_object_get(explain, "steps");
    size_t count = MIN(json_array_size(steps), FPS_MAX_STAGES);
    double rest = fps_seconds(progress->last_commit_us - progress->started_us);
    for (size_t i = 0; i < count; i++) {
        double seconds = i + 1 < count ? progress->stage_seconds[i] : fmax(rest, 0);
        json_object_set_new(json_array_get(steps, i), "measured_seconds",
                            fps_json_seconds(seconds));
        rest -= seconds;
    }
    return explain != NULL ? explain : json_null();
}

static json_t *unknown_in_test_json(const struct fps_plan *plan)
{
    json_t *counts = json_object();
    FPS_EACH (entry, plan->metadata)
        if (g_str_has_prefix(entry->name, FPS_META_UNKNOWN_IN_TEST_PREFIX))
            json_object_set_new(counts, entry->name + strlen(FPS_META_UNKNOWN_IN_TEST_PREFIX),
                                fps_json_count((uint64_t)fmin(fmax(entry->value, 0), 0x1p53)));
    return counts;
}

/* Why the same job and data may give another model, or NULL. */
static char *why_not_bit_identical(const fps_submitted_job *submitted,
                                   const struct fps_progress *progress,
                                   const struct fps_job_status *status)
{
    char *mismatch = fps_provenance_mismatch(&progress->provenance);
    const char *key = fps_policies_unrepeatable_key(submitted->job);
    if (mismatch != NULL)
        return mismatch;
    if (status->has_foreign_tables)
        return g_strdup("it reused steps that an earlier job had fitted with another BLAS");
    if (key != NULL)
        return g_strdup_printf("its %s makes it depend on the workers and their speed", key);
    if (progress->timing_matters)
        return g_strdup("it depends on which workers took part, or on their speed");
    return submitted->plan.by_speed ? g_strdup("a solver or method was chosen by measured speed")
                                    : NULL;
}

json_t *fps_summary(const fps_submitted_job *submitted, const fps_run *run,
                    const struct fps_job_status *status)
{
    const struct fps_progress *progress =
        run != NULL ? fps_run_progress(run) : &(struct fps_progress){0};
    const struct fps_driver *driver = &progress->driver;
    struct fps_move_counts moves = run != NULL ? fps_run_moves(run) : (struct fps_move_counts){0};
    bool succeeded = status->model_digest != NULL;
    struct fps_digest_text digest =
        succeeded ? fps_digest_text(status->model_digest) : (struct fps_digest_text){""};
    double prepare_seconds = submitted->submission.prepare_seconds;
    const char *original = submitted->submission.reproduces;
    g_autofree char *ended = status->ended ? fps_text_now() : NULL;
    g_autofree char *reason = why_not_bit_identical(submitted, progress, status);
    g_autofree char *blas = fps_variants_text(&progress->provenance.blas);
    const char *stop_reason = succeeded ? driver->stop_reason : NULL;
    const struct {
        const char *key;
        json_t *value;
    } members[] = {
        {"version", json_integer(SUMMARY_VERSION)},
        {"id", fps_json_text(submitted->submission.id)},
        {"name", fps_json_text(submitted->job->name)},
        {"owner", fps_json_text(submitted->submission.owner)},
        {"priority", json_integer(submitted->job->priority)},
        {"app", fps_json_text(submitted->job->app->name)},
        {"submitted", fps_json_text(submitted->submitted_at)},
        {"ended", fps_json_text(ended)},
        {"reproduces", fps_json_text(*original != '\0' ? original : NULL)},
        {"flexps_version", fps_json_text(PACKAGE_VERSION)},
        {"blas", fps_json_text(blas)},
        {"plugin_digest", fps_json_text(progress->plugin_digest)},
        {"inputs", fps_inputs_json(&submitted->submission)},
        {"state", fps_json_text(status->state)},
        {"waiting_for", fps_json_text(status->waiting_for)},
        {"lacks_workers", json_boolean(status->lacks_workers)},
        {"failed_tries", fps_json_count(status->failed_tries)},
        {"stop_reason", fps_json_text(stop_reason)},
        {"converged", fps_converged_json(submitted->job, stop_reason)},
        {"error", fps_json_text(status->error)},
        {"bit_identical", json_boolean(reason == NULL)},
        {"bit_identical_reason", fps_json_text(reason)},
        {"decisions", fps_decisions_json(&submitted->plan)},
        {"records", json_pack("{so so}", "read", fps_json_count(submitted->plan.records_read),
                              "skipped", fps_json_count(submitted->plan.records_skipped))},
        {"unknown_in_test", unknown_in_test_json(&submitted->plan)},
        {"units", fps_json_count(fps_plan_units_in_use(&submitted->plan))},
        {"max_iterations", fps_json_count(submitted->job->iterations)},
        {"iterations", fps_json_count(driver->iterations)},
        {"rounds", fps_json_count(driver->rounds)},
        {"checkpoint_round", fps_json_count(status->checkpoint_round)},
        {"checkpoint_error", fps_json_text(status->checkpoint_error)},
        {"servers", fps_json_count(status->servers)},
        {"model_digest", fps_json_text(succeeded ? digest.hex : NULL)},
        {"metrics", metrics_json(progress->metric_names, driver->metrics)},
        {"seconds",
         json_pack("{so so so so}", "prepare", fps_json_seconds(prepare_seconds), "cpu",
                   fps_json_seconds(progress->cpu_seconds), "train",
                   fps_json_seconds(fps_seconds(progress->last_commit_us - progress->started_us)),
                   "total",
                   fps_json_seconds(prepare_seconds +
                                    fps_seconds(g_get_monotonic_time() - submitted->received_us)))},
        {"bytes", json_pack("{so so}", "pulled", fps_json_count(progress->pulled_bytes), "pushed",
                            fps_json_count(progress->pushed_bytes))},
        {"moves", json_pack("{so so so so}", "units", fps_json_count(moves.units), "bytes",
                            fps_json_count(moves.bytes), "refused", fps_json_count(moves.refused),
                            "lent", fps_json_count(moves.temporary))},
        {"plan", plan_json(&submitted->plan, progress)},
        {"workers", workers_json(run)},
        {"stragglers", stragglers_json(&progress->stragglers)},
        {"excluded_sites", status->excluded != NULL ? json_copy(status->excluded) : json_object()},
    };
    json_t *summary = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(members); i++)
        json_object_set_new(summary, members[i].key, members[i].value);
    return summary;
}

json_t *fps_summary_mark_failed(json_t *summary, const char *error)
{
    json_object_update_new(summary, json_pack("{ss sn so}", "state", "failed", "waiting_for",
                                              "error", fps_json_text(error)));
    return summary;
}

static json_t *count_unless_zero(uint64_t count)
{
    return count != 0 ? fps_json_count(count) : NULL;
}

static json_t *attempt_json(const struct fps_attempt_record *attempt)
{
    const struct fps_attempt_times *times = &attempt->times;
    return json_pack(
        "{ss so so so so so so so so* so* so* so* so*}", "name", attempt->worker, "units",
        fps_json_count(attempt->units), "predicted_seconds",
        fps_json_seconds(times->predicted_seconds), "measured_seconds",
        fps_json_seconds(times->measured_seconds), "pull_seconds",
        fps_json_seconds(times->pull_seconds), "compute_seconds",
        fps_json_seconds(times->compute_seconds), "push_seconds",
        fps_json_seconds(times->push_seconds), "cpu_seconds", fps_json_seconds(times->cpu_seconds),
        "effort", attempt->work_fraction != 0 ? fps_json_real(attempt->work_fraction) : NULL,
        "weight", attempt->weight != 0 ? fps_json_real(attempt->weight) : NULL, "staleness",
        count_unless_zero(attempt->staleness), "step", count_unless_zero(attempt->step),
        "backed_up", count_unless_zero(attempt->backed_up));
}

void fps_summary_append_round(GString *lines, const fps_run *run,
                              const struct fps_round_record *record)
{
    json_t *workers = json_array();
    FPS_EACH (attempt, record->attempts)
        json_array_append_new(workers, attempt_json(attempt));
    g_autofree char *line = fps_json_line(json_pack(
        "{so so so so so so so}", "round", fps_json_count(record->round + 1), "iteration",
        fps_json_count(record->iteration), "ended",
        fps_json_real(round(fps_seconds(g_get_real_time()) * 1e3) / 1e3), "kind",
        fps_json_count(record->kind), "seconds", fps_json_seconds(record->seconds), "metrics",
        metrics_json(fps_run_progress(run)->metric_names, record->metrics), "workers", workers));
    g_string_append(lines, line);
    g_string_append_c(lines, '\n');
}
