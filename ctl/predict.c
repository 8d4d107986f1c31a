/* flexpsctl predict, which needs no server. */
#include "apps/tsv.h"
#include "ctl/folder.h"
#include "ctl/prepare.h"

#include <stdlib.h>

enum {
    MOST_TOP = 1000000
};

/* The format that a file's name implies, or NULL. */
static const char *format_by_name(const fps_job *job, char *path)
{
    const char *format = fps_input_default_format(
        &(struct fps_input){.path = (char *[]){path, NULL}}, job->app->formats);
    return format != job->app->formats[0] ? format : NULL;
}

/* The job's input settings apply, unless the two files' names tell of different formats. */
static fps_job *load_job(const fps_ctl *ctl, GError **error)
{
    g_autofree char *path = g_build_filename(ctl->arguments[0], "job.json", NULL);
    g_autoptr(fps_job) trained = fps_job_load(path, NULL, error);
    if (trained == NULL)
        return NULL;
    const char *theirs = format_by_name(trained, trained->input.path[0]);
    const char *ours = format_by_name(trained, ctl->arguments[1]);
    bool alike = ours != NULL ? strcmp(ours, trained->input.format) == 0
                              : theirs == NULL || strcmp(ctl->arguments[1], "-") == 0;
    g_autofree char *quoted = fps_json_line(fps_json_text(ctl->arguments[1]));
    g_autofree char *input =
        g_strdup_printf(alike ? "input.path=%s" : "input={\"path\": %s}", quoted);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "test=null", input, NULL);
    for (char **override = ctl->options.set; override != NULL && *override != NULL; override++) {
        if (g_str_has_prefix(*override, "input.vocabulary_file") ||
            g_str_has_prefix(*override, "input.path")) {
            fps_set_error(error, FPS_INVALID, "--set %s: does not apply to predict", *override);
            return NULL;
        }
        if (!g_str_has_prefix(*override, "input.")) {
            fps_set_error(error, FPS_INVALID,
                          "--set %s: the model is trained, so only keys of \"input\" can change",
                          *override);
            return NULL;
        }
        g_strv_builder_add(builder, *override);
    }
    g_auto(GStrv) overrides = g_strv_builder_end(builder);
    return fps_job_load(path, (const char *const *)overrides, error);
}

static json_t *cell_json(const char *column, char *cell)
{
    if (g_strv_contains((const char *const[]){"id", "user", "item", NULL}, column))
        return fps_json_text(fps_tsv_unescape(cell, NULL) ? cell : NULL);
    json_t *number = json_loads(cell, JSON_DECODE_ANY, NULL);
    return number != NULL ? number : fps_json_real(g_ascii_strtod(cell, NULL));
}

/* One object for each line after the header, in one array. */
static void print_as_json(FILE *lines)
{
    g_auto(GStrv) columns = NULL;
    g_autofree char *line = NULL;
    size_t room = 0;
    const char *separator = "\n";
    putchar('[');
    rewind(lines);
    for (ssize_t length; (length = getline(&line, &room, lines)) > 0;) {
        line[length - 1] = '\0';
        g_auto(GStrv) cells = g_strsplit(line, "\t", -1);
        if (columns == NULL) {
            columns = g_steal_pointer(&cells);
            continue;
        }
        json_t *object = json_object();
        for (size_t i = 0; columns[i] != NULL && cells[i] != NULL; i++)
            json_object_set_new(object, columns[i], cell_json(columns[i], cells[i]));
        g_autofree char *text = fps_json_line(object);
        printf("%s  %s", separator, text);
        separator = ",\n";
    }
    puts("\n]");
}

static bool answer(const fps_ctl *ctl, struct fps_query *query, GError **error)
{
    if (!ctl->options.json)
        return query->job->app->predict(query, error);
    query->header = true;
    if ((query->out = tmpfile()) == NULL)
        return fps_fail_errno(error, FPS_FAILED, "cannot create a temporary file");
    bool ok = query->job->app->predict(query, error);
    if (ok)
        print_as_json(query->out);
    fclose(query->out);
    return ok;
}

bool fps_command_predict(fps_ctl *ctl, GError **error)
{
    struct fps_query query = {
        .folder = ctl->arguments[0], .header = ctl->options.header, .out = stdout};
    if (!fps_option_count("top", ctl->options.top, 1, MOST_TOP, &query.top, error) ||
        !fps_folder_check_readable(query.folder, error))
        return false;
    g_autoptr(fps_job) job = load_job(ctl, error);
    if (job == NULL)
        return false;
    if (job->app->predict == NULL)
        return fps_fail(error, FPS_INVALID, "%s has nothing to predict; its result is in %s",
                        job->app->name, query.folder);
    if (query.top > 0 && !job->app->takes_top)
        return fps_fail(error, FPS_INVALID, "--top does not apply to %s", job->app->name);
    struct fps_data data = {0};
    bool ok = fps_open_data(ctl, job, &data, error);
    query.job = job;
    query.source = data.input;
    ok = ok && answer(ctl, &query, error);
    fps_data_clear(&data);
    if (fps_error_status(*error) == FPS_INVALID && query.source != NULL &&
        strstr((*error)->message, ":1: ") != NULL) {
        g_autoptr(GError) cause = g_steal_pointer(error);
        fps_set_error(error, FPS_INVALID,
                      "%s (it is read like the job's input, as \"%s\"; --set input.format=FORMAT "
                      "or input.columns=null changes that)",
                      cause->message, job->input.format);
    }
    return ok;
}
