/* A job's way to a Slurm allocation and back. The local state folder records it as it does a local
 * run. */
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

#define START_SECONDS 120.0 /* for workers that Slurm has been asked to start */

struct voyage {
    fps_ctl *home, remote;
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

static bool send_plan(struct voyage *voyage, GError **error)
{
    struct fps_plan plan = {0};
    bool ok = fps_blob_get_plan(&voyage->home->caller, &voyage->submission->plan, &plan, error);
    struct fps_blob_query blobs = fps_plan_blobs(&plan);
    *fps_list_add(blobs.digests) = voyage->submission->plan;
    struct transfer transfer = {&voyage->home->caller, &voyage->remote.caller, blobs.digests.at};
    ok = ok && fps_parallel_for(blobs.digests.count, fps_core_count(), copy_blob, &transfer, error);
    fps_list_clear(blobs.digests);
    fps_plan_clear(&plan);
    return ok;
}

/* Never repeated, since lines would be added twice. */
static bool import(const struct voyage *voyage, const struct fps_import *part, GError **error)
{
    return fps_client_call(voyage->home->caller.client, FPS_JOB_IMPORT, part, NULL, FPS_BULK_MS,
                           error);
}

static bool import_log(struct voyage *voyage, enum fps_method method, GError **error)
{
    for (struct fps_page_query query = {.job = voyage->submission->id};;) {
        struct fps_page page = {0};
        if (!fps_call(&voyage->remote.caller, method, &query, &page, FPS_BULK_MS, error))
            return false;
        g_autofree char *text = page.text;
        if (*text == '\0')
            return true;
        struct fps_import part = {.record.submission.id = query.job};
        *(method == FPS_JOB_ROUNDS ? &part.rounds : &part.events) = text;
        if (!import(voyage, &part, error))
            return false;
        query.after = page.last;
    }
}

static bool bring_back(struct voyage *voyage, const fps_job_view *view, GError **error)
{
    const struct fps_result *result = &view->record.result;
    struct transfer transfer = {&voyage->remote.caller, &voyage->home->caller, result->tables.at};
    return fps_ctl_pin_store(voyage->home, false, error) &&
           fps_parallel_for(result->tables.count, 1, copy_blob, &transfer, error) &&
           import_log(voyage, FPS_JOB_ROUNDS, error) && import_log(voyage, FPS_EVENT_LIST, error) &&
           import(voyage, &(struct fps_import){view->record, .ended = true}, error);
}

/* Ends the record of a job whose server can no longer tell of it. */
static void write_off(const struct voyage *voyage, const char *last_summary, const char *state,
                      const char *reason)
{
    json_t *summary = json_loads(last_summary, 0, NULL);
    g_autofree char *now = fps_text_now();
    json_object_update_new(summary, json_pack("{ss ss sn sn so}", "state", state, "ended", now,
                                              "waiting_for", "model_digest", "error",
                                              fps_json_text(reason)));
    g_autofree char *text = fps_json_line(summary);
    import(
        voyage,
        &(struct fps_import){{.summary = text, .submission = *voyage->submission}, .ended = true},
        NULL);
}

static void note_interrupt(void *data)
{
    const struct voyage *voyage = data;
    write_off(voyage, voyage->first_summary, "cancelled", NULL);
}

static bool enrol(struct voyage *voyage, const fps_job *job, GError **error)
{
    const struct fps_submission *submission = voyage->submission;
    g_autofree char *now = fps_text_now();
    voyage->first_summary = fps_json_line(json_pack(
        "{si ss ss so ss ss so so ss ss}", "version", 1, "id", submission->id, "name", job->name,
        "owner", fps_json_text(submission->owner), "app", job->app->name, "submitted", now,
        "reproduces", fps_json_text(submission->reproduces), "inputs", fps_inputs_json(submission),
        "state", "queued", "waiting_for", "a Slurm allocation"));
    return import(voyage,
                  &(struct fps_import){
                      .record = {.summary = voyage->first_summary, .submission = *submission}},
                  error);
}

static bool submit(struct voyage *voyage, fps_job_view *view, GError **error)
{
    const struct fps_submission *submission = voyage->submission;
    fps_print_progress("sending the input to the allocation");
    return send_plan(voyage, error) &&
           fps_call(&voyage->remote.caller, FPS_JOB_SUBMIT, submission, NULL, FPS_BULK_MS, error) &&
           fps_job_view_load(&voyage->remote, submission->id, view, error);
}

/* The local record is not kept up to date, so it only says where the job is. */
static bool note_start(const struct voyage *voyage, const fps_job_view *view, GError **error)
{
    json_t *summary = json_deep_copy(view->summary);
    json_object_update_new(
        summary, json_pack("{ss ss}", "state", "running", "waiting_for", "its server under Slurm"));
    g_autofree char *text = fps_json_line(summary);
    return import(
        voyage,
        &(struct fps_import){.record = {.summary = text, .submission = *voyage->submission}},
        error);
}

/* Whether the job's end is on record. That may come with an error, after a timeout. */
static bool travel(struct voyage *voyage, fps_job_runner *runner, GError **error)
{
    fps_job_view *view = &runner->view;
    double until_seconds = fps_wall_seconds() + runner->timeout_seconds;
    if (!fps_job_runner_release_inputs(voyage->home, runner, error) ||
        !fps_slurm_start(&voyage->remote, runner, runner->timeout_seconds, error) ||
        !submit(voyage, view, error) || !note_start(voyage, view, error))
        return false;
    fps_watch_or_cancel(&voyage->remote, view, fmax(until_seconds - fps_wall_seconds(), 0),
                        START_SECONDS, error);
    return fps_job_view_has_ended(view) && bring_back(voyage, view, *error == NULL ? error : NULL);
}

bool fps_slurm_run(fps_ctl *ctl, fps_job_runner *runner, const struct fps_submission *submission,
                   GError **error)
{
    struct voyage voyage = {ctl, {.options = ctl->options}, .submission = submission};
    if (enrol(&voyage, runner->job, error)) {
        fps_interrupt_add(note_interrupt, &voyage);
        bool recorded = travel(&voyage, runner, error);
        fps_interrupt_remove(&voyage);
        const char *last = runner->view.record.summary;
        if (!recorded)
            write_off(&voyage, last != NULL ? last : voyage.first_summary, "failed",
                      (*error)->message);
    }
    fps_ctl_disconnect(&voyage.remote);
    g_free(voyage.first_summary);
    return *error == NULL;
}
