/* flexpsctl predict, which needs no server. */
#include "apps/learn/pipeline/pipeline.h"
#include "ctl/commands/commands.h"
#include "ctl/commands/predict/input.h"
#include "ctl/commands/predict/output.h"
#include "ctl/job/output_dir.h"
#include "ctl/job/prepare.h"
#include "ctl/options.h"

enum {
    MAX_TOP = 1000000
};

static bool check_override(const char *override, GError **error)
{
    static const char *const fixed[] = {
        "input.path",  "input.vocabulary_file", "input.labels_file", "input.dataset",
        "input.sites", "input.scale",           "input.classes",     "input.categories"};
    for (size_t i = 0; i < G_N_ELEMENTS(fixed); i++)
        if (g_str_has_prefix(override, fixed[i]))
            return fps_fail(error, FPS_INVALID, "--set %s: does not apply to predict", override);
    return g_str_has_prefix(override, "input.") ||
           fps_fail(error, FPS_INVALID,
                    "--set %s: the model is trained, so only keys of \"input\" can change",
                    override);
}

/* The model fixes the roles of the CSV columns, apart from the id. */
static bool check_roles(const fps_job *job, const fps_job *trained, GError **error)
{
    static const char *const roles[] = {"label", "features", "categorical", "ignore"};
    g_autoptr(json_t) now = fps_settings_dump(fps_input_settings, &job->input);
    g_autoptr(json_t) then = fps_settings_dump(fps_input_settings, &trained->input);
    for (size_t i = 0; i < G_N_ELEMENTS(roles); i++) {
        json_t *asked = json_object_get(json_object_get(now, "columns"), roles[i]);
        if (asked != NULL &&
            !json_equal(asked, json_object_get(json_object_get(then, "columns"), roles[i])))
            return fps_fail(error, FPS_INVALID, "--set input.columns.%s: does not apply to predict",
                            roles[i]);
    }
    return true;
}

/* A job with nothing but the records to predict, so that it needs no other file and no sites. */
static fps_job *input_job(const fps_ctl *ctl, const fps_job *trained, json_t *input, GError **error)
{
    g_autoptr(json_t) given = json_pack(
        "{ss sO* sO}", "app", trained->app->name, "pipeline",
        fps_job_record_kind(trained) == FPS_RECORD_TEXT ? trained->pipeline : NULL, "input", input);
    g_autoptr(fps_job) job = fps_job_amend(given, (const char *const *)ctl->options.set, error);
    return job != NULL && check_roles(job, trained, error) ? g_steal_pointer(&job) : NULL;
}

struct prediction {
    const fps_ctl *ctl;
    struct fps_predict_request request;
    struct fps_data data; /* opened once, since a pipe cannot be read again */
    bool may_retry;
};

static bool predict_with(struct prediction *p, json_t *settings, GError **error)
{
    g_autoptr(fps_job) job = input_job(p->ctl, p->request.job, settings, error);
    if (job == NULL)
        return false;
    struct fps_input *input = &p->data.inputs[FPS_INPUT_TRAINING], opened = *input;
    *input = job->input;
    bool is_json = p->ctl->options.json;
    bool ok = is_json || p->may_retry || g_strcmp0(input->on_error, "skip") == 0
                  ? fps_predict_buffered(p->request, is_json, error)
                  : job->app->predict(&p->request, error);
    *input = opened;
    return ok;
}

static bool is_about_first_line(const GError *error)
{
    return fps_error_status(error) == FPS_INVALID && strstr(error->message, ":1: ") != NULL;
}

/* Of two failures, reports that of the settings that fitted the first line. */
static bool predict(struct prediction *p, GError **error)
{
    g_auto(fps_predict_input) input = {0};
    fps_predict_input_choose(&input, p->request.job, p->request.source, p->ctl->options.set);
    p->may_retry = input.settings[1] != NULL;
    g_autoptr(GError) first = NULL;
    g_autoptr(GError) second = NULL;
    if (predict_with(p, input.settings[0], &first) ||
        (p->may_retry && fps_error_status(first) == FPS_INVALID &&
         predict_with(p, input.settings[1], &second)))
        return true;
    GError *cause = second != NULL && is_about_first_line(first) ? second : first;
    if (input.advice != NULL && is_about_first_line(cause))
        return fps_fail(error, FPS_INVALID, "%s (%s)", cause->message, input.advice);
    g_propagate_error(error, g_error_copy(cause));
    return false;
}

static bool open_file(struct prediction *p, GError **error)
{
    for (char **override = p->ctl->options.set; override != NULL && *override != NULL; override++)
        if (!check_override(*override, error))
            return false;
    fps_job job = {.input.path = (char *[]){p->ctl->arguments[1], NULL}};
    bool ok = fps_open_data(p->ctl, &job, &p->data, error);
    p->request.source = p->data.input;
    return ok;
}

static bool check_applies(const struct fps_predict_request *request, GError **error)
{
    const struct fps_app *app = request->job->app;
    if (app->predict == NULL)
        return fps_fail(error, FPS_INVALID, "%s has nothing to predict; its result is in %s",
                        app->name, request->folder);
    if (request->top > 0 && !app->takes_top)
        return fps_fail(error, FPS_INVALID, "--top does not apply to %s", app->name);
    return !request->probabilities || app->takes_probabilities ||
           fps_fail(error, FPS_INVALID, "--probabilities does not apply to %s", app->name);
}

bool fps_command_predict(fps_ctl *ctl, GError **error)
{
    struct fps_predict_request request = {.folder = ctl->arguments[0],
                                          .header = ctl->options.header,
                                          .probabilities = ctl->options.probabilities,
                                          .out = stdout};
    if (!fps_option_count("top", ctl->options.top, 1, MAX_TOP, &request.top, error) ||
        !fps_output_dir_check_readable(request.folder, error))
        return false;
    g_autofree char *path = g_build_filename(request.folder, "job.json", NULL);
    g_autoptr(fps_job) trained = fps_job_load(path, NULL, error);
    request.job = trained;
    if (trained == NULL || !check_applies(&request, error))
        return false;
    struct prediction p = {ctl, .request = request};
    bool ok = open_file(&p, error) && predict(&p, error);
    fps_data_blame_damage(&p.data, error);
    fps_data_clear(&p.data);
    return ok;
}
