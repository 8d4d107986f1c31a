#include "apps/api/job.h"

#include "apps/app.h"

#include "common/base/text.h"

#include <string.h>

static const char *const balances[] = {"adaptive", "static", "linear", "queue", NULL};

static const struct fps_setting test_settings[] = {
    FPS_SETTING(struct fps_test, path, paths, .help = "records to test on, in the input's format"),
    FPS_SETTING(struct fps_test, labels_file, path, .help = "the IDX file with their labels"),
    FPS_SETTING(struct fps_test, holdout_every, count, .min = 2, .max = 1e9,
                .help = "test on every Nth record of the input, and do not train on it"),
    {0},
};

static const struct fps_setting settings[] = {
    {"$schema", &fps_type_text, offsetof(fps_job, schema),
     .help = "where an editor finds this schema"},
    FPS_TEXT(fps_job, name, "what to call the job; the job file's stem by default"),
    FPS_COUNT(fps_job, version, 1, 1, 1, "the version of the job file's format"),
    {"app", &fps_type_text, offsetof(fps_job, app_name), .help = "the algorithm to run"},
    FPS_SECTION(fps_job, input, fps_input_settings, "the data, and how to read it"),
    {"params", &fps_type_object, offsetof(fps_job, params_json), .help = "the app's own settings"},
    FPS_SETTING(fps_job, pipeline, list, .help = "the steps that make features of the records"),
    FPS_SETTING(fps_job, optimize, option, .default_json = "\"full\"",
                .choices = FPS_WORDS("full", "operators", "none"),
                .help =
                    "what is planned: also merging, reuse and caching; only methods; or nothing"),
    FPS_SETTING(fps_job, cache_bytes, optional, .max = 0x1p53,
                .help = "for the features that each worker keeps; half of its memory by default"),
    FPS_SECTION(fps_job, test, test_settings, "the records to measure the model on"),
    FPS_SETTING(fps_job, init, path, .help = "an earlier output folder to start from"),
    FPS_SETTING(fps_job, output, path, .help = "the folder to write; ./NAME-out by default"),
    FPS_SETTING(fps_job, iterations, count, .min = 1, .max = FPS_MAX_ITERATIONS,
                .help = "most passes over the data; each app has a default"),
    FPS_COUNT(fps_job, seed, 1, 0, 0x1p53, "keys every random choice of the app"),
    FPS_SETTING(fps_job, units, count, .min = 1, .max = FPS_MAX_UNITS,
                .help = "how many units to cut the work into; derived from the data by default"),
    FPS_COUNT(fps_job, min_workers, 1, 1, 10000, "wait for this many workers before starting"),
    FPS_SETTING(fps_job, priority, integer, .default_json = "0", .min = -1e9, .max = 1e9,
                .help = "a higher one goes first among its owner's jobs"),
    FPS_SETTING(fps_job, balance, choice, .choices = balances,
                .help = "how units are placed on workers; adaptive wherever they may move"),
    FPS_SECTION(fps_job, sync, fps_sync_settings, "what a round does about workers that are late"),
    FPS_SECTION(fps_job, select, fps_select_settings, "who takes part in an SGD round"),
    FPS_SECTION(fps_job, compress, fps_compress_settings, "how gradients travel"),
    FPS_SECTION(fps_job, aggregate, fps_aggregate_settings,
                "how the updates of sites are combined"),
    FPS_SECTION(fps_job, federation, fps_federation_settings,
                "how sites vote and replicas wait, under --members"),
    FPS_REAL(fps_job, checkpoint_seconds, 60, 0, 1e9,
             "train this long between checkpoints; 0 for as often as can be"),
    FPS_FLAG(fps_job, keep_input, true,
             "store a copy of the input files, for reproduce and export"),
    {0},
};

const char **fps_app_names(void)
{
    GPtrArray *names = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    for (const struct fps_app *const *app = fps_apps; *app != NULL; app++)
        g_ptr_array_add(names, (char *)(*app)->name);
    return (const char **)g_ptr_array_free(names, FALSE);
}

const struct fps_app *fps_app_find(const char *name)
{
    const struct fps_app *const *app = fps_apps;
    while (*app != NULL && g_strcmp0((*app)->name, name) != 0)
        app++;
    return *app;
}

static bool find_app(fps_job *job, GError **error)
{
    if ((job->app = fps_app_find(job->app_name)) != NULL)
        return true;
    g_autofree const char **names = fps_app_names();
    const char *asked = job->app_name != NULL ? job->app_name : "";
    g_autofree char *advice = fps_text_suggest(asked, names);
    if (job->app_name == NULL)
        return fps_fail(error, FPS_INVALID, "app: missing; %s", advice);
    return fps_fail(error, FPS_INVALID, "app: unknown app \"%.60s\"; %s", asked, advice);
}

static bool apply_input_defaults(fps_job *job, GError **error)
{
    struct fps_input *input = &job->input;
    if (input->path == NULL && input->dataset == NULL)
        return fps_fail(error, FPS_INVALID, "input.path: missing; name the file or folder to read");
    if (input->path != NULL && input->dataset != NULL)
        return fps_fail(error, FPS_INVALID, "input: give either path or dataset");
    if (input->sites != NULL && input->dataset == NULL)
        return fps_fail(error, FPS_INVALID, "input.sites: does not apply without input.dataset");
    if (input->labels_file != NULL && input->dataset != NULL)
        return fps_fail(error, FPS_INVALID,
                        "input.labels_file: does not apply with input.dataset; give each site a "
                        "folder or glob that holds both of its IDX files");
    if (input->format == NULL && input->labels_file != NULL &&
        g_strv_contains(job->app->formats, "idx"))
        input->format = g_strdup("idx");
    if (input->format == NULL)
        input->format = g_strdup(fps_input_default_format(input, job->app->formats));
    if (g_strv_contains(job->app->formats, input->format))
        return true;
    g_autofree char *advice = fps_text_suggest(input->format, job->app->formats);
    return fps_fail(error, FPS_INVALID, "input.format: %s does not read \"%.60s\"; %s",
                    job->app->name, input->format, advice);
}

static bool check_test_and_init(const fps_job *job, GError **error)
{
    bool has_path = job->test.path != NULL;
    bool has_holdout = job->test.holdout_every != 0;
    if (has_path && has_holdout)
        return fps_fail(error, FPS_INVALID, "test: give either path or holdout_every");
    if (job->test.labels_file != NULL && (!has_path || strcmp(job->input.format, "idx") != 0))
        return fps_fail(error, FPS_INVALID,
                        "test.labels_file: applies only to a test.path in the format \"idx\"");
    if ((has_path || has_holdout) && !job->app->takes_test)
        return fps_fail(error, FPS_INVALID,
                        "test: does not apply, because %s has no labels to test against",
                        job->app->name);
    return job->init == NULL || job->app->init_files != NULL ||
           fps_fail(error, FPS_INVALID,
                    "init: does not apply, because %s cannot start from an earlier model",
                    job->app->name);
}

/* The name becomes part of the default output folder's. */
static bool apply_default_name(fps_job *job, const char *stem, GError **error)
{
    if (job->name == NULL)
        job->name = g_utf8_make_valid(stem != NULL && *stem != '\0' ? stem : job->app->name, -1);
    if (strlen(job->name) <= FPS_MAX_JOB_NAME_BYTES && strchr(job->name, '/') == NULL)
        return true;
    return fps_fail(error, FPS_INVALID, "name: expected at most %d bytes and no \"/\"",
                    FPS_MAX_JOB_NAME_BYTES);
}

/* An app's param at the top level is a common mistake, and the top level's table of settings cannot
 * suggest the right key. */
static bool check_misplaced_params(json_t *root, GError **error)
{
    const struct fps_app *app = fps_app_find(fps_json_text_at(root, "app"));
    if (app == NULL)
        return true;
    for (const struct fps_setting *param = app->settings; param->name != NULL; param++)
        if (json_object_get(root, param->name) != NULL && strcmp(param->name, "name") != 0)
            return fps_fail(error, FPS_INVALID, "%s: unknown key; did you mean \"params.%s\"?",
                            param->name, param->name);
    return true;
}

static bool check_pipeline_applies(fps_job *job, GError **error)
{
    if (json_array_size(job->pipeline) == 0)
        g_clear_pointer(&job->pipeline, json_decref);
    const char *key = job->pipeline != NULL                ? "pipeline"
                      : job->cache_bytes.is_set            ? "cache_bytes"
                      : job->optimize != FPS_OPTIMIZE_FULL ? "optimize"
                                                           : NULL;
    if (key != NULL && job->app->pipeline_schema == NULL)
        return fps_fail(error, FPS_INVALID,
                        "%s: does not apply, because %s does not learn from features", key,
                        job->app->name);
    return key == NULL || job->input.dataset == NULL ||
           fps_fail(error, FPS_INVALID,
                    "%s: does not apply, because the job has input.dataset, and a pipeline is "
                    "planned and fitted on records that are in one place",
                    key);
}

static fps_job *from_json(json_t *root, const struct fps_setting_origin *origin, const char *stem,
                          GError **error)
{
    g_autoptr(fps_job) job = g_new0(fps_job, 1);
    if (!check_misplaced_params(root, error) ||
        !fps_settings_parse(settings, root, origin, job, error) || !find_app(job, error))
        return NULL;
    struct fps_setting_origin inner = *origin;
    inner.key = "params";
    if (origin->overrides != NULL && g_strv_contains(origin->overrides, inner.key))
        inner.folder = NULL;
    job->params = g_malloc0(job->app->params_bytes);
    if (!fps_settings_parse(job->app->settings, job->params_json, &inner, job->params, error) ||
        !apply_input_defaults(job, error) || !check_test_and_init(job, error) ||
        !apply_default_name(job, stem, error) || !fps_federation_apply_defaults(job, error) ||
        !fps_policies_apply_defaults(job, error) || !check_pipeline_applies(job, error) ||
        (job->app->apply_defaults != NULL && !job->app->apply_defaults(job, error)))
        return NULL;
    if (job->iterations == 0)
        job->iterations = job->app->default_iterations;
    return g_steal_pointer(&job);
}

static bool apply_override(json_t *root, const char *override, GPtrArray *keys, GError **error)
{
    const char *equals = strchr(override, '=');
    if (equals == NULL)
        return fps_fail(error, FPS_INVALID, "--set %s: expected KEY=VALUE", override);
    char *key = g_strndup(override, (size_t)(equals - override));
    g_ptr_array_add(keys, key);
    json_t *value = json_loads(equals + 1, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, NULL);
    return fps_settings_override(root, key, value != NULL ? value : json_string(equals + 1),
                                 error) ||
           fps_fail_within(error, "--set ");
}

static char *stem_of(const char *path)
{
    char *stem = g_path_get_basename(path);
    char *dot = strrchr(stem, '.');
    if (dot != NULL)
        *dot = '\0';
    return stem;
}

static bool apply_overrides(json_t *root, const char *const *overrides, GPtrArray *keys,
                            GError **error)
{
    for (; overrides != NULL && *overrides != NULL; overrides++)
        if (!apply_override(root, *overrides, keys, error))
            return false;
    return true;
}

fps_job *fps_job_load(const char *path, const char *const *overrides, GError **error)
{
    g_autoptr(json_t) root = fps_settings_load(path, error);
    g_autoptr(GPtrArray) keys = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    if (root == NULL || !apply_overrides(root, overrides, keys, error))
        return NULL;

    bool on_disk = g_file_test(path, G_FILE_TEST_IS_REGULAR) && strcmp(path, "-") != 0;
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autofree char *folder = on_disk ? g_path_get_dirname(absolute) : NULL;
    g_autofree char *stem = on_disk ? stem_of(path) : NULL;
    struct fps_setting_origin origin = {"", folder, (const char *const *)keys->pdata};
    fps_job *job = from_json(root, &origin, stem, error);
    if (job == NULL)
        g_prefix_error(error, "%s: ", path);
    return job;
}

fps_job *fps_job_amend(const json_t *given, const char *const *overrides, GError **error)
{
    g_autoptr(json_t) root = json_deep_copy(given);
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
    return apply_overrides(root, overrides, keys, error)
               ? from_json(root, &(struct fps_setting_origin){.key = ""}, NULL, error)
               : NULL;
}

fps_job *fps_job_parse(const char *text, GError **error)
{
    g_autoptr(json_t) root = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
    if (!json_is_object(root)) {
        fps_set_error(error, FPS_INVALID, "the job is not a JSON object");
        return NULL;
    }
    return from_json(root, &(struct fps_setting_origin){.key = ""}, NULL, error);
}

/* Omits a section that has its default, so that adding a policy to flexps does not change the JSON
 * of jobs that choose none. */
static void omit_if_default(json_t *root, const char *key, const char *default_text)
{
    g_autoptr(json_t) defaults = json_loads(default_text, 0, NULL);
    if (json_equal(json_object_get(root, key), defaults))
        json_object_del(root, key);
}

static json_t *to_json(const fps_job *job)
{
    json_t *root = fps_settings_dump(settings, job);
    json_object_del(root, "$schema");
    omit_if_default(root, "sync", "{\"mode\": \"barrier\", \"backups\": 0}");
    omit_if_default(root, "select", "{\"policy\": \"auto\"}");
    omit_if_default(root, "compress", "{\"method\": \"none\"}");
    omit_if_default(root, "aggregate", "{\"rule\": \"mean\", \"faulty\": 0}");
    omit_if_default(root, "federation", "{}");
    if (job->optimize == FPS_OPTIMIZE_FULL && job->pipeline == NULL)
        json_object_del(root, "optimize");
    json_object_set_new(root, "params", fps_settings_dump(job->app->settings, job->params));
    return root;
}

fps_job *fps_job_with(const fps_job *job, const json_t *choices, GError **error)
{
    g_autoptr(json_t) root = to_json(job);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)choices, key, value) {
        if (!fps_settings_override(root, key, json_deep_copy(value), error))
            return NULL;
    }
    return from_json(root, &(struct fps_setting_origin){.key = ""}, NULL, error);
}

char *fps_job_resolved(const fps_job *job)
{
    g_autoptr(json_t) root = to_json(job);
    /* The shorter form of numbers is easier to read, so use it unless it loses precision. */
    g_autofree char *pretty = fps_json_pretty(root);
    g_autoptr(json_t) reread = json_loads(pretty, 0, NULL);
    return json_equal(root, reread) ? g_steal_pointer(&pretty) : json_dumps(root, JSON_INDENT(2));
}

void fps_job_free(fps_job *job)
{
    if (job->params != NULL)
        fps_settings_clear(job->app->settings, job->params);
    g_free(job->params);
    fps_settings_clear(settings, job);
    g_free(job);
}

json_t *fps_job_schema(void)
{
    json_t *schema = json_pack("{ss ss}", "$schema", "http://json-schema.org/draft-07/schema#",
                               "title", "flexps job file");
    json_object_update_new(schema, fps_settings_schema(settings));
    json_t *names = json_array();
    json_t *rules = json_array();
    for (const struct fps_app *const *app = fps_apps; *app != NULL; app++) {
        json_array_append_new(names, json_string((*app)->name));
        if ((*app)->pipeline_schema != NULL)
            json_object_set_new(fps_json_at(schema, "properties.pipeline"), "items",
                                (*app)->pipeline_schema());
        json_array_append_new(rules, json_pack("{s{s{s{ss}}} s{s{so}}}", "if", "properties", "app",
                                               "const", (*app)->name, "then", "properties",
                                               "params", fps_settings_schema((*app)->settings)));
    }
    json_object_set_new(json_object_get(json_object_get(schema, "properties"), "app"), "enum",
                        names);

    json_object_set_new(schema, "required", json_pack("[ss]", "app", "input"));
    json_object_set_new(schema, "allOf", rules);
    return schema;
}
