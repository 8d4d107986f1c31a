/* The projection keeps the other columns from a job. The checks here only tell its submitter why a
 * setting cannot apply. */
#include "worker/federation/listed_columns.h"

#include "common/base/text.h"
#include "common/input/detect/head.h"
#include "common/input/reader/projection.h"

enum {
    MAX_SHOWN_NAMES = 12
};

static char *show_list(char *const *columns)
{
    GString *text = g_string_new(NULL);
    size_t i = 0;
    for (; columns[i] != NULL && i < MAX_SHOWN_NAMES; i++)
        g_string_append_printf(text, "%s%s", i > 0 ? ", " : "", fps_text_excerpt(columns[i]).text);
    return g_string_free(g_string_append(text, columns[i] != NULL ? " and more" : ""), FALSE);
}

/* `name` is NULL for a column that is given by its number, which would differ in the copy. */
static bool check_name(char *const *columns, const char *name, const char *section, const char *key,
                       GError **error)
{
    if (name != NULL && fps_names_find(columns, name) != FPS_NO_COLUMN)
        return true;
    g_autofree char *list = show_list(columns);
    if (name == NULL)
        return fps_fail(error, FPS_CONFLICT,
                        "it lists the columns that jobs may use, so give %s%s by name; they are %s",
                        section, key, list);
    return fps_fail(error, FPS_CONFLICT,
                    "it does not let jobs use a column \"%s\" (%s%s); they may use %s",
                    fps_text_excerpt(name).text, section, key, list);
}

static bool check_names(const struct fps_input *input, char *const *columns, GError **error)
{
    g_autoptr(json_t) settings = fps_settings_dump(fps_input_settings, input);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (json_object_get(settings, "columns"), key, value) {
        for (size_t i = 0; i < MAX(json_array_size(value), 1); i++) {
            json_t *column = json_is_array(value) ? json_array_get(value, i) : value;
            if (!check_name(columns, json_string_value(column), "input.columns.", key, error))
                return false;
        }
    }
    json_object_foreach (input->categories, key, value) {
        if (!check_name(columns, key, "input.", "categories", error))
            return false;
    }
    return true;
}

/* The app's first format stands for a job that names none. */
static bool check_layout(const fps_job *job, GError **error)
{
    const struct fps_input *input = &job->input;
    bool is_table =
        fps_format_is_table(input->format) || strcmp(input->format, job->app->formats[0]) == 0;
    const char *key = !is_table                            ? "format"
                      : input->header == FPS_HEADER_ABSENT ? "header"
                      : input->comment != NULL             ? "comment"
                                                           : NULL;
    return key == NULL ||
           fps_fail(error, FPS_CONFLICT,
                    "it lists the columns that jobs may use, and reads them by their names in a "
                    "table; leave out input.%s",
                    key);
}

static bool check_separator(const char *asked, const char *found, GError **error)
{
    return asked == NULL || g_strcmp0(asked, found) == 0 ||
           fps_fail(error, FPS_CONFLICT,
                    "it lists the columns that jobs may use, and its files have another "
                    "separator; leave out input.separator");
}

bool fps_listed_columns_open(const fps_job *job, const struct fps_dataset *dataset,
                             struct fps_resources resources, struct fps_data *data, GError **error)
{
    struct fps_projection_request request = {dataset->path, dataset->columns,
                                             g_strcmp0(job->input.on_error, "skip") == 0,
                                             resources.spill_dir};
    struct fps_projection projection;
    if (!check_layout(job, error) || !check_names(&job->input, dataset->columns, error) ||
        !fps_project(&request, &projection, error))
        return false;
    g_autofree char *name = g_strconcat("the listed columns of ", dataset->path, NULL);
    struct fps_input *input = &data->inputs[FPS_INPUT_TRAINING];
    *input = job->input;
    input->path = g_strdupv((char *[]){name, NULL});
    input->format = (char *)"csv"; /* the reader tells JSON Lines from it */
    input->header = FPS_HEADER_PRESENT;
    input->separator = (char *)projection.separator;
    data->resources = resources;
    data->input = fps_source_of_copy(input, &data->resources, projection.copy);
    return check_separator(job->input.separator, projection.separator, error);
}
