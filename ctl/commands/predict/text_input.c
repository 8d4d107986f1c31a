/* A model of text takes both tables and plain lines, so the new file's name and first lines decide
 * the format. The separator and the header of a table are left to the reader. */
#include "ctl/commands/predict/chooser.h"

#define CELL_EDGE "[\t,;|:{]"
#define SEPARATOR "[\t|]|[,;](?! )" /* in a sentence, a space follows each comma */
#define TEXT_NAMES                                                                                 \
    "(?:\\w+_)?(?:text|body|contents?|abstract|article|comment|description|document|message|"      \
    "review|sentence|summary|tweet)"

/* A .tsv file may as well be labelled text. */
static bool has_table_name(const char *path)
{
    return matches("\\.(csv|jsonl|ndjson)(\\.(gz|bz2|xz|zstd?))?$", path);
}

/* Whether training read a table, and the names do not tell the new file apart from it. */
static bool is_named_like_training_table(const chooser *c)
{
    const struct fps_input *input = &c->trained->input;
    return strcmp(input->format, "csv") == 0 &&
           (strcmp(c->path, "-") == 0 || !has_table_name(input->path[0]));
}

/* The cell of `line` that `name_pattern` matches, or NULL. */
static char *find_cell(const char *line, const char *name_pattern, bool allows_spaces)
{
    const char *spaces = allows_spaces ? " *" : "";
    g_autofree char *pattern = g_strdup_printf(
        "(?:^|" CELL_EDGE ")%s\"?(%s)\"?%s(?:$|" CELL_EDGE ")", spaces, name_pattern, spaces);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return regex != NULL && g_regex_match(regex, line, 0, &match) ? g_match_info_fetch(match, 1)
                                                                  : NULL;
}

/* Whether `line` has several cells, and does not read like a sentence or a labelled one. */
static bool is_like_header(const char *line)
{
    return matches("[\t,;|]", line) && !matches("[,;:] |[.!?]$|( [^\t,;| ]+){3}", line);
}

/* The name under which a header has the text: that of training, or else a usual one. */
static char *find_text_name(const chooser *c)
{
    bool is_table = has_table_name(c->path),
         may_be_table = is_table || is_named_like_training_table(c);
    const char *known = c->trained->input.columns.text.name;
    g_autofree char *pattern = known != NULL ? g_regex_escape_string(known, -1) : NULL;
    char *name = NULL;
    for (size_t i = 0; pattern != NULL && name == NULL && *c->lines[i] != '\0'; i++) {
        bool is_like = is_like_header(c->lines[i]); /* titles may stand above a header */
        if (i == 0 ? may_be_table || is_like : may_be_table && is_like)
            name = find_cell(c->lines[i], pattern, true);
    }
    if (name == NULL && (is_table || is_like_header(c->lines[0]) ||
                         (may_be_table && strchr(c->lines[0], ' ') == NULL)))
        name = find_cell(c->lines[0], TEXT_NAMES, is_table);
    return name;
}

/* Whether the first line reaches the column that training gave by its number. */
static bool has_numbered_column(const chooser *c)
{
    const struct fps_input *input = &c->trained->input;
    if (input->columns.text.number == 0 || !is_named_like_training_table(c))
        return false;
    if (input->separator != NULL && strstr(c->lines[0], input->separator) != NULL)
        return true;
    g_auto(GStrv) cells = g_regex_split_simple(SEPARATOR, c->lines[0], G_REGEX_RAW, 0);
    return g_strv_length(cells) >= MAX(input->columns.text.number, 2);
}

static size_t count_lines(const chooser *c, const char *pattern)
{
    size_t count = 0;
    for (char **line = c->lines; **line != '\0'; line++)
        count += matches(pattern, *line);
    return count;
}

/* Whether the lines show no sign of a table, whatever the file's name. */
static bool is_prose(const chooser *c)
{
    return strchr(c->lines[0], ' ') != NULL && !matches(SEPARATOR, c->lines[0]) &&
           count_lines(c, "^[^\t|,;]*$") > 0 && count_lines(c, "(^|[\t|,;] ?)\"") == 0;
}

/* Whether a first line that names a text column is still read in the format for lines. */
static bool overrules_text_name(const chooser *c, const char *format_of_lines)
{
    if (strcmp(format_of_lines, "text") == 0)
        return strcmp(c->trained->input.format, "text") == 0 && !matches("\\.tsv", c->path);
    return !is_named_like_training_table(c) &&
           matches("^(?!(id|text)\t)[^\t]*\t[^\t]*$", c->lines[0]);
}

static const char *choose_text_format(const chooser *c, const char *format_of_lines,
                                      bool has_text_name)
{
    const char *by_names = fps_chooser_format_by_names(c);
    bool is_numbered = g_strv_contains(FPS_WORDS("uci", "ldac"), by_names);
    if (is_numbered && !matches("^[a-z\\x80-\\xff]", c->lines[0]))
        return by_names;
    if (fps_chooser_override(c, "input.columns.text") != NULL ||
        fps_chooser_override(c, "input.separator") != NULL || has_numbered_column(c))
        return "csv";
    if (has_table_name(c->path))
        return has_text_name || !is_prose(c) ? "csv" : format_of_lines;
    return has_text_name && !overrules_text_name(c, format_of_lines) ? "csv" : format_of_lines;
}

static void set_text_column(chooser *c, const char *name)
{
    if (json_object_get(c->settings, "columns") == NULL)
        json_object_set_new(c->settings, "columns", json_object());
    json_object_set_new(json_object_get(c->settings, "columns"), "text", fps_json_text(name));
}

/* `name` is what a header calls the text, or NULL. A pipeline always needs the column to be set. */
static void fit_table(chooser *c, const char *name)
{
    const struct fps_input *input = &c->trained->input;
    bool is_set = fps_column_is_set(&input->columns.text);
    bool has_header =
        name != NULL && (input->columns.text.number == 0 || is_like_header(c->lines[0]) ||
                         strcmp(name, c->lines[0]) == 0);
    if (is_set ? has_header : c->trained->pipeline != NULL)
        set_text_column(c, name != NULL ? name : "text");
    bool may_be_record =
        input->columns.text.name != NULL || matches("[.!?]\"?$|( [^\t,;| ]+){3}", c->lines[0]);
    if (has_header || (may_be_record && input->header == FPS_HEADER_PRESENT))
        json_object_del(c->settings, "header");
    g_autofree char *separator =
        input->separator != NULL ? g_regex_escape_string(input->separator, -1) : NULL;
    if (separator != NULL && count_lines(c, separator) == 0 && matches(SEPARATOR, c->lines[0]))
        json_object_del(c->settings, "separator");
}

/* The header of the training file must not cost a file without one its first record. */
void fps_chooser_fit_text(chooser *c, const char *format_of_lines)
{
    g_autofree char *name = find_text_name(c);
    const char *format = fps_chooser_override(c, "input.format");
    format = format != NULL ? format : choose_text_format(c, format_of_lines, name != NULL);
    fps_chooser_set_format(c, format);
    if (strcmp(format, "csv") == 0)
        fit_table(c, name);
    else if (c->trained->input.header == FPS_HEADER_PRESENT &&
             !matches("^[^\t]*\t[^ ]*$|^" TEXT_NAMES "$", c->lines[0]))
        json_object_del(c->settings, "header");
}
