#include "ctl/job/output.h"

#include "common/base/log.h"
#include "common/base/parallel.h"
#include "ctl/connect.h"
#include "ctl/federation/client.h"
#include "ctl/job/output_dir.h"
#include "ctl/job/prepare.h"
#include "ctl/job/result.h"
#include "ctl/job/sites.h"
#include "ctl/ui/print.h"
#include "proto/rpc/blobs.h"

#include <stdio.h>

char *fps_output_path(const fps_ctl *ctl, const char *configured, const char *job_name)
{
    const char *path = ctl->options.output != NULL ? ctl->options.output : configured;
    return path != NULL ? g_strdup(path) : g_strconcat(job_name, "-out", NULL);
}

static bool fetch_tables(fps_ctl *ctl, const struct fps_result *result, struct fps_model *model,
                         GError **error)
{
    const struct fps_plan *plan = &model->builder->plan;
    for (size_t t = 0; t < plan->tables.count; t++) {
        if (!plan->tables.at[t].in_model)
            continue;
        if (t < result->tables.count &&
            (model->tables[t] = fps_blob_get(&ctl->caller, &result->tables.at[t], error)) == NULL)
            return false;
        if (model->tables[t] == NULL || !fps_table_accepts(&plan->tables.at[t], model->tables[t]))
            return fps_fail(error, FPS_FAILED, "the stored model does not fit the job's plan");
    }
    return true;
}

static bool write_model(fps_ctl *ctl, const struct fps_job_record *record, fps_output_dir *folder,
                        GString *headline, GError **error)
{
    g_autoptr(fps_job) job = fps_job_parse(record->submission.job, error);
    g_autoptr(fps_plan_builder) builder = fps_remote_plan_builder(ctl);
    struct fps_model model = {.job = job, .builder = builder, .threads = fps_core_count()};
    bool ok = job != NULL &&
              fps_blob_get_plan(&ctl->caller, &record->submission.plan, &builder->plan, error) &&
              job->app->check_plan(job, &builder->plan, error) &&
              fetch_tables(ctl, &record->result, &model, error) &&
              job->app->write(&model, fps_output_dir_staging(folder), headline, error);
    for (size_t t = 0; t < FPS_MAX_TABLES; t++)
        g_bytes_unref(model.tables[t]);
    return ok;
}

static bool write_log(fps_ctl *ctl, enum fps_method method, char *id, fps_output_dir *folder,
                      const char *name, GError **error)
{
    g_autoptr(GString) lines = g_string_new(NULL);
    return fps_ctl_read_pages(ctl, method, &(struct fps_page_query){.job = id}, lines, error) &&
           fps_output_dir_write(folder, name, lines->str, error);
}

void fps_output_record_fetch(fps_ctl *ctl, const fps_job_view *view)
{
    g_autoptr(GError) error = NULL;
    struct fps_job_query query = {.id = view->record.submission.id};
    if (!fps_call(&ctl->caller, FPS_JOB_FETCHED, &query, NULL, FPS_BULK_MS, &error) &&
        fps_error_status(error) != FPS_NOT_FOUND)
        fps_log("prune will keep job %s, since its fetch was not recorded: %s", query.id,
                error->message);
}

bool fps_output_write(fps_ctl *ctl, const fps_job_view *view, const char *path, GString *headline,
                      GError **error)
{
    const struct fps_submission *submission = &view->record.submission;
    g_autofree char *job = g_strconcat(submission->job, "\n", NULL);
    g_autoptr(fps_output_dir) folder = fps_output_dir_begin(path, error);
    if (ctl->federation != NULL)
        return folder != NULL &&
               fps_federation_client_write(ctl->federation, folder, headline, error) &&
               fps_output_dir_finish(folder, view->summary, error);
    bool ok = folder != NULL && write_model(ctl, &view->record, folder, headline, error) &&
              write_log(ctl, FPS_JOB_ROUNDS, submission->id, folder, "rounds.jsonl", error) &&
              write_log(ctl, FPS_EVENT_LIST, submission->id, folder, "events.jsonl", error) &&
              fps_output_dir_write(folder, "job.json", job, error) &&
              fps_output_dir_finish(folder, view->summary, error);
    if (ok)
        fps_output_record_fetch(ctl, view);
    return ok;
}

bool fps_output_finish(fps_ctl *ctl, const fps_job_view *view, const char *path, GError **error)
{
    fps_print_progress("%s: writing %s", fps_json_text_at(view->summary, "name"), path);
    g_autoptr(GString) headline = g_string_new(NULL);
    if (!fps_output_write(ctl, view, path, headline, error))
        return fps_fail_within(error, "job %s succeeded, but its output was not written: ",
                               view->record.submission.id);
    fps_ctl_disconnect(ctl); /* first, since SIGPIPE from stdout would skip the clean-up */
    fps_print_progress_end();
    fps_sites_warn(view->summary);
    if (ctl->options.json) {
        fps_print_json(json_incref(view->summary));
        return true;
    }
    fps_print_result(view->summary);
    fputs(headline->str, stdout);
    fps_print_line("The output is in %s", path);
    return true;
}
