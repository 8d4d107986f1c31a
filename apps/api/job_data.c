/* Opens a job's input files, and computes the cache key for the result of `prepare`. */
#include <config.h>

#include "apps/app.h"

const char *const fps_input_kind_keys[] = {
    "input.path",       "test.path", "input.vocabulary_file", "init", "input.labels_file",
    "test.labels_file", NULL};

/* Those of the app's `init_files` that exist. The app itself reports any that are missing. */
static GStrv init_paths(const fps_job *job)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    for (const char *const *name = job->app->init_files; *name != NULL; name++) {
        g_autofree char *path = g_build_filename(job->init, *name, NULL);
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
            g_ptr_array_add(paths, g_steal_pointer(&path));
    }
    return paths->len > 0 ? g_strdupv((GStrv)paths->pdata) : NULL;
}

static GStrv one_path(char *path)
{
    return path != NULL ? g_strdupv((char *[]){path, NULL}) : NULL;
}

bool fps_job_open_data(const fps_job *job, struct fps_resources resources, struct fps_data *data,
                       GError **error)
{
    static const char *const contexts[FPS_INPUT_KINDS] = {"",
                                                          "test: ",
                                                          "input.vocabulary_file: ",
                                                          "init: ",
                                                          "input.labels_file: ",
                                                          "test.labels_file: "};
    data->resources = resources;
    data->inputs[FPS_INPUT_TRAINING] = data->inputs[FPS_INPUT_TEST] = job->input;
    data->inputs[FPS_INPUT_TRAINING].path = g_strdupv(job->input.path);
    data->inputs[FPS_INPUT_TEST].path = g_strdupv(job->test.path);
    data->inputs[FPS_INPUT_VOCABULARY].path = one_path(job->input.vocabulary_file);
    data->inputs[FPS_INPUT_LABELS].path = one_path(job->input.labels_file);
    data->inputs[FPS_INPUT_TEST_LABELS].path = one_path(job->test.labels_file);
    data->inputs[FPS_INPUT_INIT].path = job->init != NULL ? init_paths(job) : NULL;
    for (size_t kind = 0; kind < FPS_INPUT_KINDS; kind++)
        if (data->inputs[kind].path != NULL &&
            (data->sources[kind] = fps_source_open(&data->inputs[kind], &data->resources, error)) ==
                NULL)
            return fps_fail_within(error, "%s", contexts[kind]);
    return true;
}

bool fps_data_check_unchanged(const struct fps_data *data, GError **error)
{
    for (size_t kind = 0; kind < FPS_INPUT_KINDS; kind++)
        if (data->sources[kind] != NULL && !fps_source_check_unchanged(data->sources[kind], error))
            return false;
    return true;
}

void fps_data_blame_damage(const struct fps_data *data, GError **error)
{
    for (size_t kind = 0; kind < FPS_INPUT_KINDS; kind++)
        if (data->sources[kind] != NULL)
            fps_source_blame_damage(data->sources[kind], error);
}

void fps_data_clear(struct fps_data *data)
{
    for (size_t kind = 0; kind < FPS_INPUT_KINDS; kind++) {
        g_clear_pointer(&data->sources[kind], fps_source_free);
        g_clear_pointer(&data->inputs[kind].path, g_strfreev);
    }
}

static json_t *preparation_settings(const fps_job *job)
{
    g_autoptr(json_t) all = fps_settings_dump(job->app->settings, job->params);
    json_t *params = json_object();
    for (const char *const *name = job->app->preparation_params; *name != NULL; name++)
        if (json_object_get(all, *name) != NULL)
            json_object_set(params, *name, json_object_get(all, *name));
    return json_pack(
        "[s I I I I I o]", job->app->name, (json_int_t)job->app->layout, (json_int_t)job->units,
        (json_int_t)job->test.holdout_every,
        (json_int_t)(job->app->seeds_preparation ? job->seed : 0),
        (json_int_t)(job->app->preparation_traits != NULL ? job->app->preparation_traits(job) : 0),
        params);
}

bool fps_job_preparation_key(const fps_job *job, const struct fps_data *data,
                             struct fps_digest *key, GError **error)
{
    fps_source *sources[] = {data->input, data->test, data->labels, data->test_labels};
    struct fps_digest fingerprints[G_N_ELEMENTS(sources)] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++)
        if (sources[i] != NULL && !fps_source_fingerprint(sources[i], &fingerprints[i], error))
            return false;
    g_autoptr(json_t) settings = preparation_settings(job);
    g_autofree char *text = json_dumps(settings, JSON_SORT_KEYS);
    struct fps_hasher hasher;
    fps_hasher_start(&hasher);
    /* Another version may read the same bytes in another way. */
    fps_hasher_add(&hasher, PACKAGE_VERSION, sizeof PACKAGE_VERSION);
    fps_hasher_add(&hasher, fingerprints, sizeof fingerprints);
    fps_hasher_add(&hasher, text, strlen(text));
    *key = fps_hasher_finish(&hasher);
    return true;
}
