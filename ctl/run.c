/* flexpsctl run */
#include "common/clock.h"
#include "common/log.h"
#include "common/parallel.h"
#include "common/text.h"
#include "ctl/folder.h"
#include "ctl/interrupt.h"
#include "ctl/output.h"
#include "ctl/prepare.h"
#include "ctl/print.h"

#include <math.h>

/* Someone is watching this command, so it does not wait for workers without end. */
#define START_SECONDS 15.0

enum {
    MOST_LOCAL_WORKERS = 256,
    ID_DIGITS = 12,
};

static bool check_options(const struct fps_options *options, GError **error)
{
    if (!options->local && (options->workers != NULL || options->threads != NULL))
        return fps_fail(error, FPS_INVALID,
                        "--workers and --threads size a local run; add --local");
    if (options->detach && options->local)
        return fps_fail(error, FPS_INVALID,
                        "a local run ends with flexpsctl, so it cannot be detached");
    if (options->detach && (options->output != NULL || options->timeout != NULL))
        return fps_fail(error, FPS_INVALID,
                        "--detach returns at once; give --timeout to wait and --output to fetch");
    return true;
}

static bool start_local(fps_ctl *ctl, fps_job *job, GError **error)
{
    uint64_t workers = MIN(job->min_workers, MOST_LOCAL_WORKERS);
    if (!fps_option_count("workers", ctl->options.workers, 1, MOST_LOCAL_WORKERS, &workers, error))
        return false;
    uint64_t threads = MAX(fps_core_count() / workers, 1);
    if (!fps_option_count("threads", ctl->options.threads, 1, FPS_MOST_WORKER_THREADS, &threads,
                          error))
        return false;
    if (workers < job->min_workers)
        return fps_fail(error, FPS_INVALID,
                        "the job's min_workers is %" G_GUINT64_FORMAT
                        ", but this run has %" G_GUINT64_FORMAT,
                        job->min_workers, workers);
    job->min_workers = workers; /* or the first to start could have the job to itself */
    return fps_ctl_start_local(ctl, (unsigned)workers, (unsigned)threads, error);
}

static bool submit(fps_ctl *ctl, const fps_job *job, fps_source *source, char *id, GError **error)
{
    double began = fps_wall_seconds();
    g_autoptr(fps_draft) draft = fps_remote_draft(ctl);
    g_autofree char *resolved = fps_job_resolved(job);
    struct fps_submission submission = {
        .id = id, .owner = (char *)g_get_user_name(), .job = resolved};
    if (!fps_prepare(ctl, job, source, draft, error) || !job->app->start(job, draft, error) ||
        !fps_store_plan(ctl, &draft->plan, &submission.plan, error))
        return false;
    fps_print_progress_end();
    uint64_t skipped = draft->plan.records_skipped;
    if (skipped > 0)
        fps_log("skipped %" G_GUINT64_FORMAT " bad record%s; flexpsctl check tells more", skipped,
                fps_plural(skipped));
    submission.prepare_seconds = fps_wall_seconds() - began;
    return fps_call(&ctl->caller, FPS_JOB_SUBMIT, &submission, NULL, FPS_BULK_MS, error);
}

static void say_detached(void *id)
{
    fps_log("detached; job %s goes on, and flexpsctl wait, fetch and cancel take its id",
            (const char *)id);
}

static bool see_through(fps_ctl *ctl, char *id, double timeout_seconds, const char *output,
                        GError **error)
{
    g_auto(fps_sighting) sighting = {0};
    double start_seconds = isinf(timeout_seconds) && !ctl->options.local ? START_SECONDS : INFINITY;
    if (!ctl->options.local)
        fps_interrupt_add(say_detached, id);
    bool ended = fps_look(ctl, id, &sighting, error) &&
                 fps_watch(ctl, &sighting, timeout_seconds, start_seconds, error);
    fps_interrupt_remove(id);
    if (!ended && fps_error_status(*error) == FPS_TIMEOUT && fps_cancel(ctl, &sighting, NULL) &&
        fps_sighting_is(&sighting, "succeeded"))
        g_clear_error(error); /* it ended just in time */
    if (fps_error_status(*error) == FPS_UNREACHABLE)
        g_prefix_error(error, "lost sight of job %s: ", id);
    if (*error != NULL)
        return false;
    if (fps_sighting_check(&sighting, error))
        return fps_deliver(ctl, &sighting, output, error);
    if (ctl->options.json)
        fps_print_json(json_incref(sighting.summary));
    ctl->answered = true;
    return false;
}

/* Everything that can be wrong with the command is found before a server is involved. */
static bool send_off(fps_ctl *ctl, fps_job *job, const char *output, char *id, GError **error)
{
    struct fps_resources resources;
    if (!ctl->options.detach && !fps_folder_check(output, error))
        return false;
    g_autoptr(fps_source) source = fps_open_input(ctl, job, &resources, error);
    return source != NULL &&
           (ctl->options.local ? start_local(ctl, job, error) : fps_ctl_connect(ctl, error)) &&
           submit(ctl, job, source, id, error);
}

bool fps_command_run(fps_ctl *ctl, GError **error)
{
    double timeout_seconds = INFINITY;
    if (!check_options(&ctl->options, error) || !fps_option_timeout(ctl, &timeout_seconds, error))
        return false;
    g_autoptr(fps_job) job =
        fps_job_load(ctl->arguments[0], (const char *const *)ctl->options.set, error);
    if (job == NULL)
        return false;
    g_autofree char *output = fps_output_path(ctl, job->output, job->name);
    struct fps_digest nonce = fps_auth_nonce();
    struct fps_digest_text id = fps_digest_text(&nonce);
    id.hex[ID_DIGITS] = '\0';
    if (!send_off(ctl, job, output, id.hex, error))
        return false;
    if (!ctl->options.detach)
        return see_through(ctl, id.hex, timeout_seconds, output, error);
    if (ctl->options.json)
        fps_print_json(json_pack("{ss}", "id", id.hex));
    else
        fps_print_line("%s", id.hex);
    return true;
}
