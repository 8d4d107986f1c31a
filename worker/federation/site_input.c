#include "worker/federation/site_input.h"

#include "apps/api/site_data.h"
#include "common/base/log.h"
#include "common/os/machine.h"

const struct fps_digest *fps_site_schema_digest(const fps_job *job, const struct fps_plan *plan,
                                                GError **error)
{
    FPS_EACH (attachment, plan->artifacts)
        if (strcmp(attachment->name, job->app->sites->schema_artifact) == 0)
            return &attachment->digest;
    fps_set_error(error, FPS_INVALID, "the job's plan lacks its schema");
    return NULL;
}

static bool profile(const fps_job *job, const struct fps_data *data, struct fps_site_report *news,
                    GError **error)
{
    news->profile = job->app->sites->profile(job, data, error);
    news->records = 1;
    return news->profile != NULL;
}

static bool enrol(const struct fps_site_input *reading, const struct fps_data *data,
                  struct fps_site_report *news, GBytes **input, GError **error)
{
    const fps_job *job = reading->job;
    struct fps_site_unit unit = {0};
    if (!job->app->sites->load(job, data, reading->schema, &unit, error))
        return false;
    *input = unit.input;
    news->records = unit.records;
    return (unit.records > 0 || fps_fail(error, FPS_CONFLICT, "it has no record to train on")) &&
           job->app->check_unit(job, reading->plan, g_bytes_get_data(unit.input, NULL),
                                g_bytes_get_size(unit.input), error) &&
           fps_source_content(data->input, &news->content, error);
}

/* A reader's messages quote the records that it stumbled on. */
static bool keep_private(const char *dataset, GError *problem, GError **error)
{
    enum fps_status status = fps_error_status(problem);
    if (status == FPS_CONFLICT || status == FPS_CANCELLED)
        return fps_fail(error, status, "%s", problem->message);
    fps_log("%s", problem->message);
    return fps_fail(error, FPS_INVALID, "it cannot read its dataset %s; its own log says why",
                    dataset);
}

bool fps_site_input_read(const struct fps_site_input *reading, struct fps_site_report *news,
                         GBytes **input, GError **error)
{
    const char *dataset = reading->job->input.dataset;
    const char *path = fps_datasets_find(reading->datasets, dataset);
    if (path == NULL)
        return fps_fail(error, FPS_CANCELLED, "it has no --dataset %s", dataset);
    struct fps_resources resources = {reading->threads, fps_machine_memory_bytes() / 4,
                                      reading->spill_dir};
    struct fps_data data = {0};
    g_autoptr(GError) problem = NULL;
    bool ok = fps_site_open_data(reading->job, path, resources, &data, &problem) &&
              (reading->plan == NULL ? profile(reading->job, &data, news, &problem)
                                     : enrol(reading, &data, news, input, &problem));
    fps_data_clear(&data);
    return ok || keep_private(dataset, problem, error);
}
