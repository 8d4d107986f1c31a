#include "ctl/job/runner.h"

#include "common/base/log.h"
#include "common/base/parallel.h"
#include "ctl/connect.h"
#include "ctl/federation/client.h"
#include "ctl/job/output.h"
#include "ctl/job/output_dir.h"
#include "ctl/job/prepare.h"
#include "ctl/job/sites.h"
#include "ctl/job/submission.h"
#include "ctl/job/watch.h"
#include "ctl/launch/slurm.h"
#include "ctl/options.h"
#include "ctl/ui/interrupt.h"
#include "ctl/ui/print.h"

#include <math.h>

/* Someone is watching this command, so it does not wait for workers without end. */
#define START_TIMEOUT_SECONDS 15.0

enum {
    CANCEL_MS = 2000,
    MAX_LOCAL_WORKERS = 256,
    MAX_SLURM_WORKERS = 10000,
};

void fps_job_runner_clear(fps_job_runner *runner)
{
    fps_job_view_clear(&runner->view);
    fps_data_clear(&runner->data);
}

bool fps_job_runner_check_options(const fps_ctl *ctl, GError **error)
{
    const struct fps_options *options = &ctl->options;
    bool has_own_cluster = options->local || options->slurm;
    double seconds = 0;
    if (options->local && options->slurm)
        return fps_fail(error, FPS_INVALID, "give either --local or --slurm");
    if (!has_own_cluster &&
        (options->workers != NULL || options->threads != NULL || options->plugin_dir != NULL))
        return fps_fail(error, FPS_INVALID,
                        "--workers, --threads and --plugin-dir set up a run's own workers; add "
                        "--local or --slurm");
    if (options->dataset != NULL && (!options->local || options->workers != NULL))
        return fps_fail(error, FPS_INVALID,
                        "each --dataset starts a worker on this machine, so it goes with --local "
                        "and not with --workers");
    if (options->slurm_option != NULL && !options->slurm)
        return fps_fail(error, FPS_INVALID, "--slurm-option goes with --slurm");
    if (options->local && !fps_option_folder("plugin-dir", options->plugin_dir, error))
        return false;
    if (options->detach && has_own_cluster)
        return fps_fail(error, FPS_INVALID,
                        "a %s run ends with flexpsctl, so it cannot be detached",
                        options->local ? "local" : "Slurm");
    if (options->detach && (options->output != NULL || options->timeout != NULL))
        return fps_fail(error, FPS_INVALID,
                        "--detach returns at once; give --timeout to wait and --output to fetch");
    return fps_option_timeout(ctl, &seconds, error) &&
           (!options->slurm || fps_slurm_check(ctl, error));
}

static bool choose_cluster_size(const fps_ctl *ctl, fps_job *job, struct fps_cluster_size *size,
                                GError **error)
{
    bool slurm = ctl->options.slurm;
    uint64_t max = slurm ? MAX_SLURM_WORKERS : MAX_LOCAL_WORKERS;
    struct fps_cluster_size allocated =
        slurm ? fps_slurm_allocation() : (struct fps_cluster_size){0};
    size->workers = MIN(MAX(job->min_workers, allocated.workers), max);
    if (job->input.dataset != NULL && slurm)
        return fps_fail(error, FPS_INVALID,
                        "a federated job runs where its sites are, not under --slurm");
    if ((size->dataset = job->input.dataset) != NULL)
        size->workers = g_strv_length(ctl->options.dataset);
    if (!fps_option_count("workers", ctl->options.workers, 1, max, &size->workers, error))
        return false;
    /* More workers than were offered share the same CPUs. */
    uint64_t cores =
        slurm ? allocated.threads * MIN(allocated.workers, size->workers) : fps_core_count();
    size->threads = MAX(cores / size->workers, 1);
    if (!fps_option_count("threads", ctl->options.threads, 1, FPS_MAX_WORKER_THREADS,
                          &size->threads, error))
        return false;
    if (size->workers < job->min_workers)
        return fps_fail(
            error, FPS_INVALID,
            "the job's %s is %" G_GUINT64_FORMAT ", but this run has %" G_GUINT64_FORMAT,
            job->min_workers == job->sync.stragglers + 1 ? "sync.stragglers + 1" : "min_workers",
            job->min_workers, size->workers);
    job->min_workers = size->workers; /* or the first worker up could run the whole job */
    return true;
}

bool fps_job_runner_open(fps_ctl *ctl, fps_job_runner *runner, GError **error)
{
    const struct fps_options *options = &ctl->options;
    if (fps_ctl_is_member(ctl) && !fps_ctl_connect(ctl, error))
        return false;
    if (fps_federation_is_set(&runner->job->federation) && ctl->federation == NULL)
        return fps_fail(error, FPS_INVALID,
                        "federation: does not apply without replicas; give --members and --key");
    return fps_option_timeout(ctl, &runner->timeout_seconds, error) &&
           fps_sites_check(ctl, runner->job, options->local, error) &&
           (options->detach || fps_output_dir_check(runner->output, error)) &&
           fps_open_data(ctl, runner->resolved_paths, &runner->data, error) &&
           (!(options->local || options->slurm) ||
            choose_cluster_size(ctl, runner->job, &runner->size, error));
}

struct job_handle {
    fps_client *client;
    char *id;
};

static void log_detached(void *data)
{
    fps_log("detached; job %s keeps running; give its id to flexpsctl wait, fetch or cancel",
            ((const struct job_handle *)data)->id);
}

static void cancel_job(void *data)
{
    const struct job_handle *handle = data;
    fps_client_call(handle->client, FPS_JOB_CANCEL, &(struct fps_job_query){.id = handle->id}, NULL,
                    CANCEL_MS, NULL);
}

static bool wait_for_job(fps_ctl *ctl, fps_job_runner *runner, GError **error)
{
    bool limits_start = isinf(runner->timeout_seconds) && !ctl->options.local;
    struct job_handle handle = {ctl->caller.client, runner->id};
    if (!ctl->options.local)
        fps_interrupt_add(runner->is_quiet ? cancel_job : log_detached, &handle);
    bool ended = fps_job_view_load(ctl, runner->id, &runner->view, error) &&
                 fps_job_watch_or_cancel(ctl, &runner->view, runner->timeout_seconds,
                                         limits_start ? START_TIMEOUT_SECONDS : INFINITY, error);
    fps_interrupt_remove(&handle);
    if (fps_error_status(*error) == FPS_UNREACHABLE)
        g_prefix_error(error, "lost the connection while waiting for job %s: ", runner->id);
    return ended;
}

static void print_job_id(const fps_ctl *ctl, const fps_job_runner *runner)
{
    if (runner->job->output != NULL)
        fps_log(
            "a detached job writes no folder; when it has ended: flexpsctl fetch %s --output %s",
            runner->id, runner->job->output);
    if (runner->original != NULL)
        fps_log("when it has ended, compare its metrics, and on the same flexps and BLAS its "
                "model_digest, with that of %s: %s",
                fps_json_text_at(runner->original->summary, "id"),
                fps_json_text_at(runner->original->summary, "model_digest"));
    if (ctl->options.json)
        fps_print_json(json_pack("{ss}", "id", runner->id));
    else
        fps_print_line("%s", runner->id);
}

static bool finish_job(fps_ctl *ctl, fps_job_runner *runner, GError **error)
{
    if (!fps_job_view_check(&runner->view, error))
        return false;
    if (runner->original != NULL) {
        g_auto(fps_recorded_job) recorded = fps_recorded_job_of(&runner->view);
        json_object_set_new(runner->view.summary, "reproduction",
                            fps_compare_runs(runner->original, &recorded));
    }
    g_autoptr(GString) headline = g_string_new(NULL);
    return runner->is_quiet ? fps_output_write(ctl, &runner->view, runner->output, headline, error)
                            : fps_output_finish(ctl, &runner->view, runner->output, error);
}

/* Call once the job is recorded. */
static bool wait_or_detach(fps_ctl *ctl, fps_job_runner *runner, GError **error)
{
    if (!ctl->options.detach)
        return wait_for_job(ctl, runner, error) && finish_job(ctl, runner, error);
    print_job_id(ctl, runner);
    return true;
}

static bool submit(fps_ctl *ctl, const struct fps_submission *submission, GError **error)
{
    if (fps_call(&ctl->caller, FPS_JOB_SUBMIT, submission, NULL, FPS_BULK_MS, error))
        return true;
    /* An older server calls itself "this flexps". */
    return fps_error_status(*error) == FPS_UNSUPPORTED && fps_fail_within(error, "on the server: ");
}

static bool launch(fps_ctl *ctl, fps_job_runner *runner, const struct fps_submission *submission,
                   GError **error)
{
    if (ctl->options.slurm)
        return fps_slurm_run(ctl, runner, submission, error) && finish_job(ctl, runner, error);
    return submit(ctl, submission, error) && fps_job_runner_release_inputs(ctl, runner, error) &&
           wait_or_detach(ctl, runner, error);
}

static bool prepare_and_launch(fps_ctl *ctl, fps_job_runner *runner, GError **error)
{
    struct fps_submission submission = {0};
    bool ok = fps_ctl_pin_store(ctl, false, error) &&
              fps_job_runner_prepare(ctl, runner, &submission, error) &&
              launch(ctl, runner, &submission, error);
    fps_wire_clear(&fps_submission_schema, &submission);
    return ok;
}

/* If the job failed because a preparation that was reused unverified is damaged, prepares the input
 * anew and runs the job again. */
static bool retry_if_damaged(fps_ctl *ctl, fps_job_runner *runner, GError **error)
{
    bool suspect =
        fps_error_status(*error) == FPS_NOT_FOUND || fps_job_view_is(&runner->view, "failed");
    if (!suspect || !fps_digest_is_set(&runner->unverified) ||
        fps_preparation_verify(ctl, &runner->unverified))
        return false;
    fps_print_progress_end();
    fps_log("the stored units of %s were damaged; reading its input again", runner->job->name);
    g_clear_error(error);
    fps_job_view_clear(&runner->view);
    runner->unverified = (struct fps_digest){0};
    return prepare_and_launch(ctl, runner, error);
}

/* Under --json, a job that failed or was cancelled prints its summary instead of an error. */
static void print_failure_summary(fps_ctl *ctl, const fps_job_view *view, const GError *error)
{
    ctl->has_printed_result =
        fps_error_status(error) == FPS_FAILED &&
        (fps_job_view_is(view, "failed") || fps_job_view_is(view, "cancelled"));
    if (ctl->has_printed_result && ctl->options.json)
        fps_print_json(json_incref(view->summary));
}

/* A Slurm run is prepared and recorded by a local server without workers. */
static bool start_or_connect(fps_ctl *ctl, const fps_job_runner *runner, GError **error)
{
    if (ctl->options.slurm)
        return fps_local_start(ctl, (struct fps_cluster_size){0}, error);
    return ctl->options.local ? fps_local_start(ctl, runner->size, error)
                              : fps_ctl_connect(ctl, error);
}

bool fps_job_runner_run(fps_ctl *ctl, fps_job_runner *runner, GError **error)
{
    bool ok =
        ctl->federation != NULL
            ? fps_federation_client_submit(ctl, runner, error) && wait_or_detach(ctl, runner, error)
            : start_or_connect(ctl, runner, error) &&
                  (prepare_and_launch(ctl, runner, error) || retry_if_damaged(ctl, runner, error));
    print_failure_summary(ctl, &runner->view, *error);
    return ok;
}
