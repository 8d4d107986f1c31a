/* A job's files, and the name of what `prepare` makes of them. */
#include "apps/app.h"

bool fps_job_open_data(const fps_job *job, struct fps_resources resources, struct fps_data *data,
                       GError **error)
{
    data->resources = resources;
    data->test_input = job->input;
    data->test_input.path = job->test.path;
    if ((data->input = fps_source_open(&job->input, &data->resources, error)) == NULL)
        return false;
    return job->test.path == NULL ||
           (data->test = fps_source_open(&data->test_input, &data->resources, error)) != NULL ||
           fps_fail_within(error, "test: ");
}

bool fps_data_check_unchanged(const struct fps_data *data, GError **error)
{
    return fps_source_check_unchanged(data->input, error) &&
           (data->test == NULL || fps_source_check_unchanged(data->test, error));
}

void fps_data_clear(struct fps_data *data)
{
    g_clear_pointer(&data->input, fps_source_free);
    g_clear_pointer(&data->test, fps_source_free);
}

static json_t *preparation_settings(const fps_job *job)
{
    g_autoptr(json_t) all = fps_settings_dump(job->app->settings, job->params);
    json_t *params = json_object();
    for (const char *const *name = job->app->preparation_params; *name != NULL; name++)
        if (json_object_get(all, *name) != NULL)
            json_object_set(params, *name, json_object_get(all, *name));
    return json_pack("[s I I I I o]", job->app->name, (json_int_t)job->app->layout,
                     (json_int_t)job->units, (json_int_t)job->test.holdout_every,
                     (json_int_t)(job->app->seeds_preparation ? job->seed : 0), params);
}

bool fps_job_preparation_key(const fps_job *job, const struct fps_data *data,
                             struct fps_digest *key, GError **error)
{
    struct fps_digest fingerprints[2] = {0};
    if (!fps_source_fingerprint(data->input, &fingerprints[0], error) ||
        (data->test != NULL && !fps_source_fingerprint(data->test, &fingerprints[1], error)))
        return false;
    g_autoptr(json_t) settings = preparation_settings(job);
    g_autofree char *text = json_dumps(settings, JSON_SORT_KEYS);
    struct fps_hasher hasher;
    fps_hasher_start(&hasher);
    fps_hasher_add(&hasher, fingerprints, sizeof fingerprints);
    fps_hasher_add(&hasher, text, strlen(text));
    *key = fps_hasher_finish(&hasher);
    return true;
}
