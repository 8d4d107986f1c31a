/* The training job's settings apply as far as the new file is of the same format. */
#include "ctl/commands/predict/input.h"

#include "apps/learn/pipeline/pipeline.h"

#include "ctl/commands/predict/chooser.h"

static void clear_chooser(chooser *c)
{
    fps_head_clear(&c->head);
    g_clear_pointer(&c->lines, fps_lines_free);
    json_decref(c->settings);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(chooser, clear_chooser)

/* Tries the training job's separator first. The head stays empty if the file is no table, and the
 * reader reports one that is not text. */
static void read_head(chooser *c, const fps_source *source, bool takes_text)
{
    const struct fps_input *trained = &c->trained->input;
    c->input = (struct fps_input){.separator = trained->separator,
                                  .columns.text.name = trained->columns.text.name};
    c->spec = (struct fps_format_spec){{fps_text_role(&c->input)}, .role_count = takes_text};
    for (bool is_last = false; !is_last; c->input.separator = NULL) {
        fps_head_clear(&c->head);
        g_clear_pointer(&c->lines, fps_lines_free);
        c->head = (fps_head){c->path, &c->input, .spec = &c->spec};
        c->lines = fps_lines_open(fps_source_file_at(source, 0), NULL);
        g_autoptr(GError) ignored = NULL;
        bool ok = c->lines != NULL && fps_head_read(&c->head, c->lines, &ignored);
        is_last = c->input.separator == NULL || (ok && c->head.width > 1);
    }
}

bool fps_chooser_may_have_header(const chooser *c)
{
    const struct fps_record *first = c->head.sample.records.at;
    if (c->head.names != NULL || c->head.sample.records.count == 0)
        return true;
    bool counts = first->count > 1, has_only_names = first->count > 1;
    for (uint32_t column = 0; column < first->count; column++) {
        struct fps_field field = first->fields[column];
        counts &= fps_field_equal(field, fps_field_decimal(column, (char[FPS_DECIMAL_BYTES]){0}));
        has_only_names &=
            !fps_field_is_number(field) && memchr(field.text, ' ', field.size) == NULL;
    }
    return counts || has_only_names;
}

const char *fps_chooser_override(const chooser *c, const char *key)
{
    const char *value = NULL;
    for (char *const *each = c->overrides; each != NULL && *each != NULL; each++)
        if (g_str_has_prefix(*each, key) && (*each)[strlen(key)] == '=')
            value = *each + strlen(key) + 1;
    return value;
}

static void remove_keys(json_t *object, const char *const *keys)
{
    for (; *keys != NULL; keys++)
        json_object_del(object, *keys);
}

void fps_chooser_set_format(chooser *c, const char *format)
{
    const char *trained = c->trained->input.format;
    if (strcmp(format, trained) != 0 &&
        !(fps_format_is_table(format) && fps_format_is_table(trained)))
        json_object_clear(c->settings);
    json_object_set_new(c->settings, "format", fps_json_text(format));
}

/* The format that a file's name implies, or NULL. */
static const char *format_by_name(const fps_job *job, const char *path)
{
    const char *format = fps_input_default_format(
        &(struct fps_input){.path = (char *[]){(char *)path, NULL}}, job->app->formats);
    return format != job->app->formats[0] ? format : NULL;
}

/* A federated job has no file names, since only its sites knew them. */
const char *fps_chooser_format_by_names(const chooser *c)
{
    const fps_job *trained = c->trained;
    const char *ours = format_by_name(trained, c->path);
    bool was_named = trained->input.path != NULL && strcmp(c->path, "-") != 0 &&
                     format_by_name(trained, trained->input.path[0]) != NULL;
    return ours != NULL ? ours : was_named ? trained->app->formats[0] : trained->input.format;
}

/* The format in which the model takes a text on each line, or NULL if it takes no text. */
static const char *lines_format(const fps_job *trained)
{
    if (trained->pipeline != NULL)
        return fps_job_record_kind(trained) == FPS_RECORD_TEXT ? "labelled-text" : NULL;
    return g_strv_contains(trained->app->formats, "text") ? "text" : NULL;
}

/* A model of a table's columns reads nothing but tables, and tells their headers by its names. */
static void choose_for_numbers(chooser *c)
{
    const fps_job *trained = c->trained;
    bool is_learner = trained->app->pipeline_schema != NULL;
    const char *format = fps_chooser_override(c, "input.format");
    if (format == NULL)
        format = is_learner && fps_format_is_table(trained->input.format)
                     ? "csv"
                     : fps_chooser_format_by_names(c);
    if (trained->input.path == NULL)
        json_object_set_new(c->settings, "format", fps_json_text(format));
    else
        fps_chooser_set_format(c, format);
    if (!is_learner && trained->input.header == FPS_HEADER_PRESENT &&
        !fps_chooser_may_have_header(c))
        json_object_del(c->settings, "header");
}

static json_t *with_detected_layout(const chooser *c)
{
    g_autoptr(json_t) settings = json_deep_copy(c->settings);
    remove_keys(settings, FPS_WORDS("header", "separator"));
    if (lines_format(c->trained) != NULL)
        json_object_del(json_object_get(settings, "columns"), "id");
    return json_equal(settings, c->settings) ? NULL : g_steal_pointer(&settings);
}

static char *advice_for(const chooser *c)
{
    const char *format = fps_json_text_at(c->settings, "format"), *lines = lines_format(c->trained);
    if (fps_chooser_override(c, "input.format") != NULL)
        return NULL;
    if (lines != NULL && strcmp(format, lines) != 0)
        return g_strdup_printf(
            "it is read as \"%s\"; if each line is a text, add --set input.format=%s", format,
            lines);
    if (lines != NULL || (c->trained->app->pipeline_schema != NULL && fps_format_is_table(format)))
        return NULL;
    return g_strdup_printf("it is read as \"%s\"%s", format,
                           json_object_size(json_object_get(c->settings, "columns")) > 0
                               ? " with the job's columns; --set input.columns=null detects them"
                               : "; for another format, add --set input.format=FORMAT");
}

void fps_predict_input_choose(struct fps_predict_input *input, const fps_job *trained,
                              const fps_source *source, char *const *overrides)
{
    g_auto(chooser) c = {trained, fps_source_input(source)->path[0], overrides,
                         .settings = fps_settings_dump(fps_input_settings, &trained->input)};
    read_head(&c, source, lines_format(trained) != NULL);
    if (lines_format(trained) != NULL)
        fps_chooser_fit_text(&c, lines_format(trained));
    else
        choose_for_numbers(&c);
    remove_keys(c.settings, FPS_WORDS("dataset", "sites", "labels_file", "vocabulary_file"));
    json_object_set_new(c.settings, "path", fps_json_text(c.path));
    *input = (struct fps_predict_input){{json_incref(c.settings), with_detected_layout(&c)},
                                        advice_for(&c)};
}

void fps_predict_input_clear(struct fps_predict_input *input)
{
    json_decref(input->settings[0]);
    json_decref(input->settings[1]);
    g_free(input->advice);
}
