/* Reads a named table's rows from text, in any CSV dialect that a job's input may have. A line is a
 * key and its values, or the values alone. */
#include "common/input/reader/reader.h"
#include "common/os/memory/spill_buffer.h"
#include "ctl/commands/tables/tables.h"

struct parser {
    fps_table_file *file;
    bool keyed;
    fps_scratch *keys, *values;
};

static bool parse_int64(struct fps_field field, int64_t *value)
{
    bool negative = field.size > 0 && *field.text == '-';
    uint64_t size = 0;
    if (!fps_field_count((struct fps_field){field.text + negative, field.size - negative}, &size) ||
        size > (uint64_t)INT64_MAX + negative)
        return false;
    *value = (int64_t)(negative ? -size : size);
    return true;
}

static bool parse_value(struct parser *parser, struct fps_field field, char point)
{
    uint64_t type = parser->file->rows.type;
    union {
        float single;
        double wide;
        int64_t whole;
    } value;
    double real = 0;
    if (type == FLEXPS_INT64 ? !parse_int64(field, &value.whole)
                             : !fps_field_real(field, point, &real) || !isfinite(real))
        return false;
    if (type == FLEXPS_FLOAT64)
        value.wide = real;
    if (type == FLEXPS_FLOAT32 && !isfinite(value.single = (float)real))
        return false;
    fwrite_unlocked(&value, fps_value_bytes(type), 1, parser->values);
    return true;
}

static bool parse_record(void *state, const struct fps_layout *layout,
                         const struct fps_record *record, GError **error)
{
    struct parser *parser = state;
    struct flexps_rows *rows = &parser->file->rows;
    uint64_t key = 0;
    if (record->count != parser->keyed + rows->width)
        return fps_fail(error, FPS_INVALID, "expected %zu fields, not %zu",
                        (size_t)(parser->keyed + rows->width), record->count);
    if (parser->keyed && !fps_field_count(record->fields[0], &key) &&
        !parse_int64(record->fields[0], (int64_t *)&key))
        return fps_fail(error, FPS_INVALID,
                        "\"%s\" is not a key, which is a whole number of 64 bits",
                        fps_field_excerpt(record->fields[0]).text);
    if (parser->keyed)
        fwrite_unlocked(&key, sizeof key, 1, parser->keys);
    for (size_t i = parser->keyed; i < record->count; i++)
        if (!parse_value(parser, record->fields[i],
                         layout->decimal == FPS_DECIMAL_COMMA ? ',' : '.'))
            return fps_fail(
                error, FPS_INVALID, "\"%s\" is not a number of the type %s (column %zu)",
                fps_field_excerpt(record->fields[i]).text, fps_value_type_names[rows->type], i + 1);
    rows->count++;
    return true;
}

/* A header as `save` writes it says both whether there are keys, and the type. */
static bool apply_header(struct parser *parser, const fps_head *head, GError **error)
{
    fps_table_file *file = parser->file;
    const char *first = head->names != NULL ? head->names[0] : "";
    size_t columns = head->width;
    file->sparse = g_ascii_strcasecmp(first, "key") == 0;
    parser->keyed = file->sparse || g_ascii_strcasecmp(first, "row") == 0 ||
                    (file->spec != NULL && columns == file->spec->width + 1);
    if (!parser->keyed && file->spec == NULL)
        return fps_fail(error, FPS_INVALID,
                        "%s: cannot tell whether the first column holds keys; add a header that "
                        "starts with \"key\" for a sparse table or \"row\" for a dense one, or "
                        "create the table first",
                        file->path);
    file->rows.width = columns - parser->keyed;
    for (uint64_t type = 0; head->names != NULL && fps_value_type_names[type] != NULL; type++)
        if (g_ascii_strncasecmp(head->names[columns - 1], fps_value_type_names[type],
                                strlen(fps_value_type_names[type])) == 0)
            file->rows.type = type;
    if (file->type != NULL || file->spec != NULL)
        file->rows.type = file->type != NULL ? *file->type : file->spec->type;
    return true;
}

/* Strips the advice from an error, since that is about job files. */
static bool read_head(fps_reader *reader, fps_head *head, GError **error)
{
    if (fps_reader_open_head(reader, 0, head, error))
        return true;
    char *advice = g_strrstr((*error)->message, "; ");
    if (advice != NULL && strstr(advice, "input.") != NULL)
        *advice = '\0';
    return false;
}

static bool read_file(struct parser *parser, const fps_source *source, GError **error)
{
    struct fps_plan plan = {0};
    g_autoptr(fps_reader) reader = fps_reader_new(source, &plan);
    g_auto(fps_head) head = {.spec = &fps_any_columns};
    uint64_t count = 0;
    bool ok =
        read_head(reader, &head, error) &&
        (head.width > 0 || fps_fail(error, FPS_INVALID, "%s: is empty", head.name)) &&
        apply_header(parser, &head, error) &&
        (head.layout.start == NULL ||
         fps_reader_read_rest(reader, &head.layout,
                              &(struct fps_record_handler){parse_record, NULL, (void *[]){parser}},
                              &count, error));
    fps_plan_clear(&plan);
    return ok;
}

static bool read_rows(fps_table_file *file, const fps_source *source, GError **error)
{
    g_autoptr(fps_scratch) keys = fps_scratch_open(error);
    g_autoptr(fps_scratch) values = keys != NULL ? fps_scratch_open(error) : NULL;
    struct parser parser = {file, false, keys, values};
    if (values == NULL || !read_file(&parser, source, error) ||
        (file->buffers[0] = fps_scratch_map(keys, error)) == NULL ||
        (file->buffers[1] = fps_scratch_map(values, error)) == NULL)
        return false;
    file->rows.keys = g_bytes_get_data(file->buffers[0], NULL);
    file->values = g_bytes_get_data(file->buffers[1], NULL);
    return parser.keyed || file->spec->rows == 0 || file->rows.count == file->spec->rows ||
           fps_fail(error, FPS_INVALID,
                    "%s: has no keys, so it needs a line for each of the %" G_GUINT64_FORMAT
                    " rows, not %" G_GUINT64_FORMAT,
                    file->path, file->spec->rows, file->rows.count);
}

/* On one thread, so that the last of two lines with the same key is the one that stays. */
bool fps_table_file_read_text(fps_table_file *file, GError **error)
{
    struct fps_input input = {(char *[]){(char *)file->path, NULL}, .format = (char *)"csv"};
    struct fps_resources resources = {1, .spill_dir = fps_spill_dir()};
    g_autoptr(fps_source) source = fps_source_open(&input, &resources, error);
    if (source == NULL)
        return false;
    if (fps_source_file_count(source) != 1)
        return fps_fail(error, FPS_INVALID, "%s: expected one file", file->path);
    bool ok = read_rows(file, source, error) && fps_footer_read_text(file, source, error);
    fps_source_blame_damage(source, error);
    return ok;
}
