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

/* One `run`, from its job file to its output folder. */
struct errand {
    fps_job *job;
    struct fps_data data; /* until it has been read, which a trusted preparation puts off */
    const char *output;
    double timeout_seconds;
    char id[ID_DIGITS + 1];
    struct fps_digest trusted; /* the stored preparation that was used unread, if any */
    fps_sighting sighting;
};

static bool check_options(const struct fps_options *options, GError **error)
{
    if (!options->local &&
        (options->workers != NULL || options->threads != NULL || options->plugin_dir != NULL))
        return fps_fail(error, FPS_INVALID,
                        "--workers, --threads and --plugin-dir set up a local run; add --local");
    if (options->plugin_dir != NULL && !g_file_test(options->plugin_dir, G_FILE_TEST_IS_DIR))
        return fps_fail(error, FPS_INVALID, "--plugin-dir: %s is not a folder",
                        options->plugin_dir);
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

static bool submit(fps_ctl *ctl, struct errand *errand, GError **error)
{
    const fps_job *job = errand->job;
    struct fps_digest nonce = fps_auth_nonce();
    struct fps_digest_text id = fps_digest_text(&nonce);
    g_strlcpy(errand->id, id.hex, sizeof errand->id);
    /* Nobody would be there to prepare a detached job again. */
    struct fps_digest *trusted = ctl->options.detach ? NULL : &errand->trusted;
    double began = fps_wall_seconds();
    g_autoptr(fps_draft) draft = fps_remote_draft(ctl);
    g_autofree char *resolved = fps_job_resolved(job);
    struct fps_submission submission = {
        .id = errand->id, .owner = (char *)g_get_user_name(), .job = resolved};
    bool prepared = fps_prepare(ctl, job, &errand->data, draft, trusted, error);
    if (!fps_digest_is_set(&errand->trusted))
        fps_data_clear(&errand->data);
    if (!prepared || !job->app->start(job, draft, error) ||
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

static bool see_through(fps_ctl *ctl, struct errand *errand, GError **error)
{
    fps_sighting *sighting = &errand->sighting;
    bool impatient = isinf(errand->timeout_seconds) && !ctl->options.local;
    if (!ctl->options.local)
        fps_interrupt_add(say_detached, errand->id);
    bool ended = fps_look(ctl, errand->id, sighting, error) &&
                 fps_watch(ctl, sighting, errand->timeout_seconds,
                           impatient ? START_SECONDS : INFINITY, error);
    fps_interrupt_remove(errand->id);
    if (!ended && fps_error_status(*error) == FPS_TIMEOUT && fps_cancel(ctl, sighting, NULL) &&
        fps_sighting_is(sighting, "succeeded"))
        g_clear_error(error); /* it ended just in time */
    if (fps_error_status(*error) == FPS_UNREACHABLE)
        g_prefix_error(error, "lost sight of job %s: ", errand->id);
    return *error == NULL && fps_sighting_check(sighting, error) &&
           fps_deliver(ctl, sighting, errand->output, error);
}

static bool attempt(fps_ctl *ctl, struct errand *errand, GError **error)
{
    if (!submit(ctl, errand, error))
        return false;
    if (!ctl->options.detach)
        return see_through(ctl, errand, error);
    if (errand->job->output != NULL)
        fps_log(
            "a detached job writes no folder; when it has ended: flexpsctl fetch %s --output %s",
            errand->id, errand->job->output);
    if (ctl->options.json)
        fps_print_json(json_pack("{ss}", "id", errand->id));
    else
        fps_print_line("%s", errand->id);
    return true;
}

/* If the first attempt failed for damage in a trusted preparation, makes a second without it. */
static bool recover(fps_ctl *ctl, struct errand *errand, GError **error)
{
    bool suspect =
        fps_error_status(*error) == FPS_NOT_FOUND || fps_sighting_is(&errand->sighting, "failed");
    if (!suspect || !fps_digest_is_set(&errand->trusted) ||
        fps_preparation_is_sound(ctl, &errand->trusted))
        return false;
    fps_print_progress_end();
    fps_log("the stored units of %s were damaged; reading its input again", errand->job->name);
    g_clear_error(error);
    fps_sighting_clear(&errand->sighting);
    errand->trusted = (struct fps_digest){0};
    return attempt(ctl, errand, error);
}

/* A job that failed or was cancelled answers --json with its summary. */
static void answer_failure(fps_ctl *ctl, const fps_sighting *sighting, const GError *error)
{
    ctl->answered = fps_error_status(error) == FPS_FAILED &&
                    (fps_sighting_is(sighting, "failed") || fps_sighting_is(sighting, "cancelled"));
    if (ctl->answered && ctl->options.json)
        fps_print_json(json_incref(sighting->summary));
}

bool fps_command_run(fps_ctl *ctl, GError **error)
{
    struct errand errand = {0};
    if (!check_options(&ctl->options, error) ||
        !fps_option_timeout(ctl, &errand.timeout_seconds, error))
        return false;
    g_autoptr(fps_job) job =
        fps_job_load(ctl->arguments[0], (const char *const *)ctl->options.set, error);
    if (job == NULL)
        return false;
    g_autofree char *output = fps_output_path(ctl, job->output, job->name);
    errand.job = job;
    errand.output = output;

    /* Everything that can be wrong with the command is found before a server is involved. */
    bool ok = (ctl->options.detach || fps_folder_check(output, error)) &&
              fps_open_data(ctl, job, &errand.data, error) &&
              (ctl->options.local ? start_local(ctl, job, error) : fps_ctl_connect(ctl, error)) &&
              (attempt(ctl, &errand, error) || recover(ctl, &errand, error));
    answer_failure(ctl, &errand.sighting, *error);
    fps_sighting_clear(&errand.sighting);
    fps_data_clear(&errand.data);
    return ok;
}
