#include "worker/federation/site_input.h"

#include "apps/api/site_data.h"
#include "common/base/log.h"
#include "common/os/machine.h"
#include "worker/federation/listed_columns.h"

const struct fps_digest *fps_site_schema_digest(const fps_job *job, const struct fps_plan *plan,
                                                GError **error)
{
    FPS_EACH (artifact, plan->artifacts)
        if (strcmp(artifact->name, job->app->sites->schema_artifact) == 0)
            return &artifact->digest;
    fps_set_error(error, FPS_INVALID, "the job's plan lacks its schema");
    return NULL;
}

static bool profile(const fps_job *job, const struct fps_data *data, struct fps_site_report *report,
                    GError **error)
{
    report->profile = job->app->sites->profile(job, data, error);
    report->records = 1;
    return report->profile != NULL;
}

static bool load(const struct fps_site_input *source, const struct fps_data *data,
                 struct fps_site_report *report, GBytes **input, GError **error)
{
    const fps_job *job = source->job;
    struct fps_site_unit unit = {0};
    if (!job->app->sites->load(job, data, source->schema, &unit, error))
        return false;
    *input = unit.input;
    report->records = unit.records;
    return (unit.records > 0 || fps_fail(error, FPS_CONFLICT, "it has no record to train on")) &&
           job->app->check_unit(job, source->plan, g_bytes_get_data(unit.input, NULL),
                                g_bytes_get_size(unit.input), error) &&
           fps_source_content(data->input, &report->content, error);
}

/* A reader's errors quote the bad records, so they go only to the site's own log. */
static bool redact_error(const char *dataset, GError *cause, GError **error)
{
    enum fps_status status = fps_error_status(cause);
    if (status == FPS_CONFLICT || status == FPS_CANCELLED)
        return fps_fail(error, status, "%s", cause->message);
    fps_log("%s", cause->message);
    return fps_fail(error, FPS_INVALID, "it cannot read its dataset %s; its own log says why",
                    dataset);
}

bool fps_site_input_read(const struct fps_site_input *source, struct fps_site_report *report,
                         GBytes **input, GError **error)
{
    const char *name = source->job->input.dataset;
    const struct fps_dataset *dataset = fps_datasets_find(source->datasets, name);
    if (dataset == NULL)
        return fps_fail(error, FPS_CANCELLED, "it has no --dataset %s", name);
    struct fps_resources resources = {source->threads, fps_machine_memory_bytes() / 4,
                                      source->spill_dir};
    struct fps_data data = {0};
    g_autoptr(GError) cause = NULL;
    bool ok = (dataset->columns != NULL
                   ? fps_listed_columns_open(source->job, dataset, resources, &data, &cause)
                   : fps_site_open_data(source->job, dataset->path, resources, &data, &cause)) &&
              (source->plan == NULL ? profile(source->job, &data, report, &cause)
                                    : load(source, &data, report, input, &cause));
    fps_data_blame_damage(&data, &cause);
    fps_data_clear(&data);
    return ok || redact_error(name, cause, error);
}
