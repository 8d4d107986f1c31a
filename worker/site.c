/* A worker as a federated site. It opens only the path that its own operator gave. */
#include "apps/site.h"
#include "common/log.h"
#include "worker/session_private.h"

static GBytes *fetch_agreement(fps_session *session, GError **error)
{
    FPS_EACH (attachment, session->plan.attachments)
        if (strcmp(attachment->name, session->job->app->sites->agreement) == 0)
            return fps_blob_get(&session->inputs, &attachment->digest, error);
    fps_set_error(error, FPS_INVALID, "the job's plan lacks its schema");
    return NULL;
}

static bool survey(fps_session *session, const struct fps_data *data, GError **error)
{
    session->site.survey = session->job->app->sites->survey(session->job, data, error);
    session->site.records = 1;
    return session->site.survey != NULL;
}

static bool enrol(fps_session *session, const struct fps_data *data, GError **error)
{
    const fps_job *job = session->job;
    g_autoptr(GBytes) agreement = fetch_agreement(session, error);
    struct fps_site_unit unit = {0};
    if (agreement == NULL || !job->app->sites->enrol(job, data, agreement, &unit, error))
        return false;
    session->site_input = unit.input;
    session->site.records = unit.records;
    return (unit.records > 0 || fps_fail(error, FPS_CONFLICT, "it has no record to train on")) &&
           job->app->check_unit(job, &session->plan, g_bytes_get_data(unit.input, NULL),
                                g_bytes_get_size(unit.input), error) &&
           fps_source_content(data->input, &session->site.content, error);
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

bool fps_session_read_site(fps_session *session, GError **error)
{
    const struct fps_facilities *facilities = session->facilities;
    const char *dataset = session->job->input.dataset;
    const char *path = fps_datasets_find(facilities->datasets, dataset);
    if (path == NULL)
        return fps_fail(error, FPS_CANCELLED, "the job is for other workers");
    struct fps_resources resources = {facilities->threads, fps_machine_memory_bytes() / 4,
                                      facilities->spill_dir};
    struct fps_data data = {0};
    g_autoptr(GError) problem = NULL;
    bool ok = fps_site_open_data(session->job, path, resources, &data, &problem) &&
              (fps_plan_awaits_sites(&session->plan) ? survey : enrol)(session, &data, &problem);
    fps_data_clear(&data);
    return ok || keep_private(dataset, problem, error);
}
