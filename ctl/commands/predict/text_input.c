/* A model of text takes both tables and plain lines, so the new file's name and head decide the
 * format. */
#include "ctl/commands/predict/chooser.h"

/* A .tsv file may as well be labelled text. */
static bool has_table_name(const char *path)
{
    return g_regex_match_simple("\\.(csv|jsonl?|ndjson)(\\.(gz|bz2|xz|zstd?))?$", path,
                                G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

/* Whether training read a table, and the names do not tell the new file apart from it. */
static bool is_named_like_training_table(const chooser *c)
{
    const struct fps_input *input = &c->trained->input;
    return fps_format_is_table(input->format) &&
           (strcmp(c->path, "-") == 0 || !has_table_name(input->path[0]));
}

/* The name under which the header has the text: that of training, or else a usual one. */
static const char *find_text_name(const chooser *c)
{
    const fps_head *head = &c->head;
    const char *known = c->trained->input.columns.text.name, *name = NULL;
    if (known != NULL && fps_names_find(head->names, known) != FPS_NO_COLUMN)
        return known;
    enum fps_name_match best = FPS_UNNAMED;
    for (size_t column = 0; head->names != NULL && column < head->width; column++) {
        enum fps_name_match match =
            fps_column_role_match(c->spec.roles, fps_text_field(head->names[column]));
        if (match > best && (match > FPS_MENTIONED || strchr(head->names[column], ' ') == NULL)) {
            best = match;
            name = head->names[column];
        }
    }
    return name;
}

/* Whether every line has the same columns, and not only the commas of sentences. */
static bool has_columns(const fps_head *head)
{
    FPS_EACH (record, head->sample.records)
        if (record->written != head->width)
            return false;
    const struct fps_record *first = head->sample.records.at;
    return head->width > 1 && first != NULL &&
           (first->count < 2 || first->fields[1].size == 0 || first->fields[1].text[-1] != ' ' ||
            head->names != NULL);
}

static bool has_quoted_lines(const fps_head *head)
{
    FPS_EACH (record, head->sample.records)
        if (*record->start == '"')
            return true;
    return false;
}

/* Whether a first line that names a text column is still read in the format for lines. */
static bool overrules_text_name(const chooser *c, const char *format_of_lines, const char *name)
{
    const fps_head *head = &c->head;
    if (strcmp(format_of_lines, "text") == 0)
        return strcmp(c->trained->input.format, "text") == 0 && strstr(c->path, ".tsv") == NULL;
    if (head->width == 1)
        return !is_named_like_training_table(c);
    return !is_named_like_training_table(c) && head->width == 2 &&
           *head->layout.dialect.separator == '\t' && fps_names_find(head->names, name) == 1 &&
           fps_names_find(head->names, "id") != 0;
}

static const char *choose_text_format(const chooser *c, const char *format_of_lines,
                                      const char *name)
{
    const fps_head *head = &c->head;
    const char *by_names = fps_chooser_format_by_names(c);
    uint64_t number = c->trained->input.columns.text.number;
    if (g_strv_contains(FPS_WORDS("uci", "ldac"), by_names) &&
        (head->sample.records.count == 0 ||
         g_ascii_isdigit(*head->sample.records.at->fields->text)))
        return by_names;
    if (fps_chooser_override(c, "input.columns.text") != NULL ||
        fps_chooser_override(c, "input.separator") != NULL || head->keys != NULL ||
        (number != 0 && is_named_like_training_table(c) && has_columns(head) &&
         head->width >= number))
        return "csv";
    bool is_table = has_table_name(c->path)
                        ? name != NULL || has_columns(head) || has_quoted_lines(head)
                        : name != NULL && !overrules_text_name(c, format_of_lines, name);
    return is_table ? "csv" : format_of_lines;
}

static void set_text_column(chooser *c, json_t *column)
{
    if (json_object_get(c->settings, "columns") == NULL)
        json_object_set_new(c->settings, "columns", json_object());
    json_object_set_new(json_object_get(c->settings, "columns"), "text", column);
}

/* `name` is what the header calls the text, or NULL. A pipeline always needs the column to be set.
 */
static void fit_table(chooser *c, const char *name)
{
    const struct fps_input *input = &c->trained->input;
    const fps_head *head = &c->head;
    bool is_set = json_object_get(json_object_get(c->settings, "columns"), "text") != NULL;
    if (name != NULL && (is_set || c->trained->pipeline != NULL))
        set_text_column(c, fps_json_text(name));
    else if (head->width == 1)
        set_text_column(c, json_integer(1));
    else if (!is_set && c->trained->pipeline != NULL)
        set_text_column(c, json_string("text"));
    if (name != NULL || input->columns.text.name != NULL ||
        (input->header == FPS_HEADER_PRESENT && !fps_chooser_may_have_header(c)))
        json_object_del(c->settings, "header");
    if (head->keys != NULL || g_strcmp0(input->separator, head->layout.dialect.separator) != 0)
        json_object_del(c->settings, "separator");
}

/* The header of the training file must not cost a file without one its first record. */
void fps_chooser_fit_text(chooser *c, const char *format_of_lines)
{
    const char *name = find_text_name(c), *format = fps_chooser_override(c, "input.format");
    format = format != NULL ? format : choose_text_format(c, format_of_lines, name);
    fps_chooser_set_format(c, format);
    if (fps_format_is_table(format))
        fit_table(c, name);
    else if (c->trained->input.header == FPS_HEADER_PRESENT && !fps_chooser_may_have_header(c))
        json_object_del(c->settings, "header");
}
