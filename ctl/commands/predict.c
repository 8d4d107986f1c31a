/* flexpsctl predict, which needs no server. */
#include "apps/learn/pipeline/pipeline.h"
#include "apps/lib/tsv.h"
#include "ctl/commands/commands.h"
#include "ctl/job/output_dir.h"
#include "ctl/job/prepare.h"
#include "ctl/options.h"

#include <stdlib.h>

enum {
    MAX_TOP = 1000000
};

/* The format that a file's name implies, or NULL. */
static const char *format_by_name(const fps_job *job, char *path)
{
    const char *format = fps_input_default_format(
        &(struct fps_input){.path = (char *[]){path, NULL}}, job->app->formats);
    return format != job->app->formats[0] ? format : NULL;
}

/* The training job's input settings apply, unless the two files' names imply different formats. A
 * federated job has no file names, since only its sites knew them. */
static json_t *input_settings(const fps_job *trained, char *path)
{
    const char *ours = format_by_name(trained, path);
    json_t *input = fps_settings_dump(fps_input_settings, &trained->input);
    if (trained->input.path == NULL) {
        if (ours != NULL)
            json_object_del(input, "format");
    } else if (ours != NULL ? strcmp(ours, trained->input.format) != 0
                            : format_by_name(trained, trained->input.path[0]) != NULL &&
                                  strcmp(path, "-") != 0) {
        json_object_clear(input);
        if (fps_job_record_kind(trained) == FPS_RECORD_TEXT && ours == NULL)
            json_object_set_new(input, "format", json_string("labelled-text"));
    }
    json_object_del(input, "dataset");
    json_object_del(input, "sites");
    json_object_del(input, "labels_file");
    json_object_set_new(input, "path", fps_json_text(path));
    return input;
}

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
static fps_job *input_job(const fps_ctl *ctl, const fps_job *trained, GError **error)
{
    for (char **override = ctl->options.set; override != NULL && *override != NULL; override++)
        if (!check_override(*override, error))
            return NULL;
    g_autoptr(json_t) given =
        json_pack("{ss sO* so}", "app", trained->app->name, "pipeline",
                  fps_job_record_kind(trained) == FPS_RECORD_TEXT ? trained->pipeline : NULL,
                  "input", input_settings(trained, ctl->arguments[1]));
    return fps_job_amend(given, (const char *const *)ctl->options.set, error);
}

static json_t *cell_json(char *cell, bool is_text)
{
    if (is_text)
        return fps_json_text(fps_tsv_unescape(cell, NULL) ? cell : NULL);
    json_t *number = json_loads(cell, JSON_DECODE_ANY, NULL);
    return number != NULL ? number : fps_json_real(g_ascii_strtod(cell, NULL));
}

/* Probabilities get an object of their own, because a class may have any name. */
static json_t *line_json(char *const *columns, char *const *cells, bool probabilities)
{
    static const char *const texts[] = {"id", "user", "item", "label", NULL};
    json_t *object = json_object(), *classes = probabilities ? json_object() : NULL;
    for (size_t i = 0; columns[i] != NULL && cells[i] != NULL; i++) {
        bool is_class = probabilities && i > 0;
        json_object_set_new(is_class ? classes : object, columns[i],
                            cell_json(cells[i], !is_class && g_strv_contains(texts, columns[i])));
    }
    if (probabilities)
        json_object_set_new(object, "probabilities", classes);
    return object;
}

/* One object for each line after the header, in one array. */
static void print_as_json(FILE *lines, bool probabilities)
{
    g_auto(GStrv) columns = NULL;
    g_autofree char *line = NULL;
    size_t capacity = 0;
    const char *separator = "\n";
    putchar('[');
    rewind(lines);
    for (ssize_t length; (length = getline(&line, &capacity, lines)) > 0;) {
        line[length - 1] = '\0';
        g_auto(GStrv) cells = g_strsplit(line, "\t", -1);
        if (columns == NULL) {
            columns = g_steal_pointer(&cells);
            for (char **column = columns; *column != NULL; column++)
                fps_tsv_unescape(*column, NULL);
            continue;
        }
        g_autofree char *text = fps_json_line(line_json(columns, cells, probabilities));
        printf("%s  %s", separator, text);
        separator = ",\n";
    }
    puts("\n]");
}

static bool predict(const fps_ctl *ctl, struct fps_predict_request *request, GError **error)
{
    if (!ctl->options.json)
        return request->job->app->predict(request, error);
    request->header = true;
    if ((request->out = tmpfile()) == NULL)
        return fps_fail_errno(error, FPS_FAILED, "cannot create a temporary file");
    bool ok = request->job->app->predict(request, error);
    if (ok)
        print_as_json(request->out, request->probabilities);
    fclose(request->out);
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
    g_autoptr(fps_job) job = input_job(ctl, trained, error);
    if (job == NULL || !check_roles(job, trained, error))
        return false;
    struct fps_data data = {0};
    bool ok = fps_open_data(ctl, job, &data, error);
    request.source = data.input;
    ok = ok && predict(ctl, &request, error);
    fps_data_blame_damage(&data, error);
    fps_data_clear(&data);
    if (fps_error_status(*error) == FPS_INVALID && request.source != NULL &&
        strstr((*error)->message, ":1: ") != NULL) {
        g_autoptr(GError) cause = g_steal_pointer(error);
        fps_set_error(error, FPS_INVALID,
                      "%s (it is read like the job's input, as \"%s\"; --set input.format=FORMAT "
                      "or input.columns=null changes that)",
                      cause->message, job->input.format);
    }
    return ok;
}
