/* Runs a job in a Slurm allocation: sends the plan there, watches the job and imports its results.
 * The local state folder records it as it does a local run. */
#include "apps/app.h"
#include "common/base/clock.h"
#include "common/base/parallel.h"
#include "common/base/text.h"
#include "ctl/connect.h"
#include "ctl/job/submission.h"
#include "ctl/job/watch.h"
#include "ctl/launch/slurm.h"
#include "ctl/ui/interrupt.h"
#include "ctl/ui/print.h"
#include "proto/rpc/blobs.h"

#include <math.h>

struct slurm_run {
    fps_ctl *local, remote;
    const struct fps_submission *submission;
    char *first_summary; /* from before there is a server to make one */
};

struct transfer {
    const struct fps_caller *from, *to;
    const struct fps_digest *digests;
};

static bool copy_blob(void *context, size_t index, G_GNUC_UNUSED unsigned thread, GError **error)
{
    const struct transfer *transfer = context;
    struct fps_digest digest = transfer->digests[index];
    if (!fps_digest_is_set(&digest))
        return true;
    g_autoptr(GBytes) blob = fps_blob_get(transfer->from, &digest, error);
    return blob != NULL && fps_blob_put(transfer->to, blob, &digest, error);
}

static bool send_plan(struct slurm_run *run, GError **error)
{
    struct fps_plan plan = {0};
    bool ok = fps_blob_get_plan(&run->local->caller, &run->submission->plan, &plan, error);
    struct fps_blob_query blobs = fps_plan_blobs(&plan);
    *fps_list_add(blobs.digests) = run->submission->plan;
    struct transfer transfer = {&run->local->caller, &run->remote.caller, blobs.digests.at};
    ok = ok && fps_parallel_for(blobs.digests.count, fps_core_count(), copy_blob, &transfer, error);
    fps_list_clear(blobs.digests);
    fps_plan_clear(&plan);
    return ok;
}

/* The server under Slurm knows the job's owner only as its administrator. */
static char *with_owner(const char *text, const char *owner)
{
    json_t *summary = json_loads(text, 0, NULL);
    json_object_set_new(summary, "owner", fps_json_text(owner));
    return fps_json_line(summary);
}

/* Never retried, since lines would be added twice. */
static bool import(const struct slurm_run *run, const struct fps_import *part, GError **error)
{
    const char *given = part->record.summary;
    g_autofree char *summary = given != NULL ? with_owner(given, run->submission->owner) : NULL;
    struct fps_import own = *part;
    own.record.summary = summary;
    return fps_client_call(run->local->caller.client, FPS_JOB_IMPORT, &own, NULL, FPS_BULK_MS,
                           error);
}

static bool import_log(struct slurm_run *run, enum fps_method method, GError **error)
{
    for (struct fps_page_query query = {.job = run->submission->id};;) {
        struct fps_page page = {0};
        if (!fps_call(&run->remote.caller, method, &query, &page, FPS_BULK_MS, error))
            return false;
        g_autofree char *text = page.text;
        if (*text == '\0')
            return true;
        struct fps_import part = {.record.submission.id = query.job};
        *(method == FPS_JOB_ROUNDS ? &part.rounds : &part.events) = text;
        if (!import(run, &part, error))
            return false;
        query.after = page.last;
    }
}

static bool import_results(struct slurm_run *run, const fps_job_view *view, GError **error)
{
    const struct fps_result *result = &view->record.result;
    struct transfer transfer = {&run->remote.caller, &run->local->caller, result->tables.at};
    return fps_ctl_pin_store(run->local, false, error) &&
           fps_parallel_for(result->tables.count, 1, copy_blob, &transfer, error) &&
           import_log(run, FPS_JOB_ROUNDS, error) && import_log(run, FPS_EVENT_LIST, error) &&
           import(run, &(struct fps_import){view->record, .ended = true}, error);
}

/* Ends the local record of a job whose server under Slurm can no longer report on it. */
static void record_end(const struct slurm_run *run, const char *last_summary, const char *state,
                       const char *reason)
{
    json_t *summary = json_loads(last_summary, 0, NULL);
    g_autofree char *now = fps_text_now();
    json_object_update_new(summary, json_pack("{ss ss sn sn so}", "state", state, "ended", now,
                                              "waiting_for", "model_digest", "error",
                                              fps_json_text(reason)));
    g_autofree char *text = fps_json_line(summary);
    import(run,
           &(struct fps_import){{.summary = text, .submission = *run->submission}, .ended = true},
           NULL);
}

static void record_interrupt(void *data)
{
    const struct slurm_run *run = data;
    record_end(run, run->first_summary, "cancelled", NULL);
}

static bool record_queued(struct slurm_run *run, const fps_job *job, GError **error)
{
    const struct fps_submission *submission = run->submission;
    g_autofree char *now = fps_text_now();
    run->first_summary = fps_json_line(json_pack(
        "{si ss ss so ss ss so so ss ss}", "version", 1, "id", submission->id, "name", job->name,
        "owner", fps_json_text(submission->owner), "app", job->app->name, "submitted", now,
        "reproduces", fps_json_text(submission->reproduces), "inputs", fps_inputs_json(submission),
        "state", "queued", "waiting_for", "a Slurm allocation"));
    return import(
        run,
        &(struct fps_import){.record = {.summary = run->first_summary, .submission = *submission}},
        error);
}

static bool submit(struct slurm_run *run, fps_job_view *view, GError **error)
{
    const struct fps_submission *submission = run->submission;
    fps_print_progress("sending the input to the allocation");
    return send_plan(run, error) &&
           fps_call(&run->remote.caller, FPS_JOB_SUBMIT, submission, NULL, FPS_BULK_MS, error) &&
           fps_job_view_load(&run->remote, submission->id, view, error);
}

/* The local record is not kept up to date, so it only says where the job is. */
static bool record_start(const struct slurm_run *run, const fps_job_view *view, GError **error)
{
    json_t *summary = json_deep_copy(view->summary);
    json_object_update_new(
        summary, json_pack("{ss ss}", "state", "running", "waiting_for", "its server under Slurm"));
    g_autofree char *text = fps_json_line(summary);
    return import(run,
                  &(struct fps_import){.record = {.summary = text, .submission = *run->submission}},
                  error);
}

/* Returns whether the job's end was recorded locally. After a timeout, `error` is set even so. */
static bool run_remotely(struct slurm_run *run, fps_job_runner *runner, GError **error)
{
    fps_job_view *view = &runner->view;
    double until_seconds = fps_wall_seconds() + runner->timeout_seconds;
    if (!fps_job_runner_release_inputs(run->local, runner, error) ||
        !fps_slurm_start(&run->remote, runner, runner->timeout_seconds, error) ||
        !submit(run, view, error) || !record_start(run, view, error))
        return false;
    fps_job_watch_or_cancel(&run->remote, view, fmax(until_seconds - fps_wall_seconds(), 0),
                            FPS_SLURM_START_SECONDS, error);
    if (!fps_job_view_has_ended(view) || !import_results(run, view, *error == NULL ? error : NULL))
        return false;
    fps_job_view_load(run->local, run->submission->id, view, *error == NULL ? error : NULL);
    return true;
}

bool fps_slurm_run(fps_ctl *ctl, fps_job_runner *runner, const struct fps_submission *submission,
                   GError **error)
{
    struct slurm_run run = {ctl, {.options = ctl->options}, .submission = submission};
    if (record_queued(&run, runner->job, error)) {
        fps_interrupt_add(record_interrupt, &run);
        bool recorded = run_remotely(&run, runner, error);
        fps_interrupt_remove(&run);
        const char *last = runner->view.record.summary;
        if (!recorded)
            record_end(&run, last != NULL ? last : run.first_summary, "failed", (*error)->message);
    }
    fps_ctl_disconnect(&run.remote);
    g_free(run.first_summary);
    return *error == NULL;
}
