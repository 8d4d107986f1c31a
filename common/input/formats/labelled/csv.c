/* The format `csv` for labelled records. The first file decides the column set, unless a model has;
 * every file is then matched to that set by the names in its header, or else by position. */
#include "common/input/formats/csv/head.h"

#include "common/base/text.h"
#include "common/input/formats/labelled/record_writer.h"

typedef struct column_map {
    const fps_column_set *column_set;
    size_t *positions; /* in the current file, of each column of the set */
    size_t width;      /* of that file */
    size_t id, label;
    GHashTable *declared; /* the keys "3" and "3=red" for each category of input.categories */
} column_map;

static void clear_column_map(column_map *map)
{
    g_free(map->positions);
    g_clear_pointer(&map->declared, g_hash_table_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(column_map, clear_column_map)

static void start_key(GString *key, size_t column)
{
    char digits[FPS_DECIMAL_BYTES];
    struct fps_field number = fps_field_decimal((uint32_t)column, digits);
    g_string_append_len(g_string_truncate(key, 0), number.text, (gssize)number.size);
}

static bool take_category(fps_record_writer *writer, size_t column, struct fps_cell cell,
                          GError **error)
{
    const column_map *map = writer->parent->format;
    struct fps_field name =
        fps_cell_is_empty(cell) ? fps_text_field("") : fps_category_name(fps_cell_field(cell));
    if (name.size > FPS_MAX_ID_BYTES)
        return fps_cell_fail(
            cell, "is over the " G_STRINGIFY(FPS_MAX_ID_BYTES) " bytes of a category", error);
    start_key(writer->key, column);
    bool is_bound = name.size > 0 && map->declared != NULL &&
                    g_hash_table_contains(map->declared, writer->key->str);
    g_string_append_len(g_string_append_c(writer->key, '='), name.text, (gssize)name.size);
    if (is_bound && !g_hash_table_contains(map->declared, writer->key->str))
        return fps_cell_fail(cell, "is not in input.categories", error);
    fps_record_writer_put_named(writer);
    return true;
}

static bool take_number(fps_record_writer *writer, size_t column, struct fps_cell cell,
                        const struct fps_layout *layout, GError **error)
{
    double value = 0;
    if (!fps_cell_real(cell, layout, &value, NULL))
        return fps_field_is_number(fps_cell_field(cell))
                   ? fps_cell_real(cell, layout, &value, error)
                   : fps_cell_fail(cell,
                                   "is not a number; write it as a plain one, or list it in "
                                   "input.missing or the column in "
                                   "input.columns.categorical",
                                   error);
    fps_record_writer_put(writer, column, value);
    return fabs(value) <= writer->parent->max_value || fps_cell_fail(cell, "is too large", error);
}

static bool take_features(fps_record_writer *writer, const struct fps_layout *layout,
                          const struct fps_record *record, GError **error)
{
    const column_map *map = writer->parent->format;
    char *const *missing = writer->parent->input->missing;
    for (size_t column = 0; column < map->column_set->columns.count; column++) {
        const struct fps_column_info *info = &map->column_set->columns.at[column];
        struct fps_cell cell = {record, map->positions[column], info->name, missing};
        uint32_t whole = 0;
        if (!fps_column_use_is_feature(info->use))
            continue;
        if (info->use == FPS_USE_CATEGORY || fps_cell_is_empty(cell)) {
            if (!take_category(writer, column, cell, error))
                return false;
        } else if (fps_field_digits(fps_cell_field(cell), &whole)) {
            fps_record_writer_put(writer, column, whole);
        } else if (!take_number(writer, column, cell, layout, error)) {
            return false;
        }
    }
    return true;
}

static bool on_record(void *state, const struct fps_layout *layout, const struct fps_record *record,
                      GError **error)
{
    fps_record_writer *writer = state;
    const struct fps_labelled_reader *ctx = writer->parent;
    const column_map *map = ctx->format;
    if (record->written < layout->width)
        return fps_fail(error, FPS_INVALID, "\"%s\" has %zu field%s, and other lines have %zu",
                        fps_record_excerpt(record).text, record->written,
                        fps_plural(record->written), layout->width);
    fps_record_writer_begin(writer, map->column_set->columns.count);
    if (!take_features(writer, layout, record, error) ||
        !fps_record_writer_set_label(
            writer, (struct fps_cell){record, map->label, "label", ctx->input->missing}, layout,
            error) ||
        (ctx->data->has_ids &&
         !fps_cell_id((struct fps_cell){record, map->id, "id", NULL}, &writer->id, error)))
        return false;
    fps_record_writer_add(writer, record->line);
    return true;
}

static bool map_by_name(column_map *map, const fps_csv_head *head, GError **error)
{
    for (size_t position = 0; position < head->layout.width; position++) {
        g_autofree char *name = fps_csv_column_name(head, position);
        size_t column = fps_column_set_find(map->column_set, name);
        if (column == FPS_NO_COLUMN || map->positions[column] == column)
            continue;
        if (map->positions[column] != FPS_NO_COLUMN && position != column)
            return fps_fail(error, FPS_CONFLICT, "columns %zu and %zu are both named \"%s\"",
                            map->positions[column] + 1, position + 1, fps_text_excerpt(name).text);
        map->positions[column] = position;
    }
    return true;
}

static bool map_in_order(column_map *map, size_t width, bool needs_label, GError **error)
{
    size_t count = map->column_set->columns.count,
           label = fps_column_set_first_with_use(map->column_set, FPS_USE_LABEL);
    if (width != count && (needs_label || label == FPS_NO_COLUMN || width != count - 1))
        return fps_fail(
            error, FPS_CONFLICT, "there are %zu columns, but there should be %zu%s", width, count,
            needs_label || label == FPS_NO_COLUMN ? "" : ", or one fewer without the label");
    if (width < count &&
        fps_column_set_first_with_use(map->column_set, FPS_USE_ID) != FPS_NO_COLUMN &&
        map->column_set->has_header)
        return fps_fail(
            error, FPS_CONFLICT,
            "there are %zu columns, so either the id or the label is left out; add a header",
            width);
    for (size_t column = 0; column < count; column++)
        map->positions[column] = column - (width < count && column > label);
    return true;
}

static bool map_columns(column_map *map, const fps_csv_head *head, bool needs_label, GError **error)
{
    size_t count = map->column_set->columns.count, width = head->layout.width;
    if (head->names == NULL && map->width == width)
        return true; /* this file continues the last one */
    map->width = width;
    map->positions = g_renew(size_t, map->positions, count);
    memset(map->positions, 0xff, count * sizeof *map->positions);
    bool by_name = head->names != NULL && map->column_set->has_header;
    if (by_name ? !map_by_name(map, head, error) : !map_in_order(map, width, needs_label, error))
        return false;
    for (size_t column = 0; column < count; column++) {
        const struct fps_column_info *info = &map->column_set->columns.at[column];
        if (map->positions[column] == FPS_NO_COLUMN &&
            (fps_column_use_is_feature(info->use) || (info->use == FPS_USE_LABEL && needs_label)))
            return fps_fail(error, FPS_CONFLICT, "no column is named \"%s\"",
                            fps_text_excerpt(info->name).text);
    }
    size_t id = fps_column_set_first_with_use(map->column_set, FPS_USE_ID);
    size_t label = fps_column_set_first_with_use(map->column_set, FPS_USE_LABEL);
    map->label = label != FPS_NO_COLUMN ? map->positions[label] : FPS_NO_COLUMN;
    map->id = id != FPS_NO_COLUMN ? map->positions[id] : FPS_NO_COLUMN;
    return true;
}

/* Follows input.columns.id where it differs from what the model was trained with. */
static bool map_requested_id(column_map *map, const fps_csv_head *head, GError **error)
{
    const struct fps_column *asked = &head->input->columns.id;
    size_t known =
        asked->name != NULL ? fps_column_set_find(map->column_set, asked->name) : asked->number - 1;
    if (!fps_column_is_set(asked) ||
        (known != FPS_NO_COLUMN &&
         known == fps_column_set_first_with_use(map->column_set, FPS_USE_ID)))
        return true;
    if (head->names == NULL)
        return fps_fail(error, FPS_CONFLICT,
                        "another column of ids needs a header (input.columns.id)");
    for (map->id = 0; map->id < head->layout.width; map->id++)
        if (asked->name != NULL ? g_ascii_strcasecmp(head->names[map->id], asked->name) == 0
                                : map->id == known)
            return true;
    return fps_fail(error, FPS_CONFLICT, "no column matches input.columns.id");
}

/* Only predictions need ids, and they may have a column of them that the model never saw. */
static bool map_id(column_map *map, const fps_csv_head *head, struct fps_labelled_reader *ctx,
                   bool is_first, GError **error)
{
    if ((is_first || head->names != NULL) && !map_requested_id(map, head, error))
        return false;
    if (map->id == FPS_NO_COLUMN && map->column_set->has_header)
        map->id = fps_csv_find_id(head);
    if (is_first)
        ctx->data->has_ids = map->id != FPS_NO_COLUMN;
    return !ctx->data->has_ids || map->id != FPS_NO_COLUMN ||
           fps_fail(error, FPS_CONFLICT,
                    "there is no column of ids, as there is in the first part");
}

static GHashTable *declared_keys(const fps_column_set *column_set, json_t *categories)
{
    GHashTable *keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const char *name = NULL;
    json_t *values = NULL;
    json_object_foreach (categories, name, values) {
        size_t column = fps_column_set_resolve(column_set, name);
        g_hash_table_add(keys, g_strdup_printf("%zu", column));
        for (size_t i = 0; i < json_array_size(values); i++) {
            struct fps_field value =
                fps_category_name(fps_text_field(json_string_value(json_array_get(values, i))));
            g_hash_table_add(keys,
                             g_strdup_printf("%zu=%.*s", column, (int)value.size, value.text));
        }
    }
    return keys;
}

static void note_uses(fps_reader *reader, const fps_csv_head *head, const column_map *map)
{
    size_t counts[FPS_USES] = {0};
    FPS_EACH (column, map->column_set->columns)
        counts[column->use]++;
    g_autofree char *separator = fps_separator_name(head->layout.dialect.separator);
    fps_reader_note(reader, "fields separated by %s%s", separator,
                    head->layout.decimal_comma ? ", with decimal commas" : "");
    if (head->layout.title_count > 0)
        fps_reader_note(reader, "%" G_GUINT64_FORMAT " title line%s skipped",
                        head->layout.title_count, fps_plural(head->layout.title_count));
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_append(text, head->names != NULL ? "a header" : "no header");
    if (map->label != FPS_NO_COLUMN)
        g_string_append_printf(text, ": label in column %zu", map->label + 1);
    if (head->names != NULL && map->label != FPS_NO_COLUMN)
        g_string_append_printf(text, " (\"%s\")", fps_text_excerpt(head->names[map->label]).text);
    if (map->id != FPS_NO_COLUMN)
        g_string_append_printf(text, ", id in column %zu", map->id + 1);
    fps_reader_note(reader, "%s", text->str);
    fps_reader_note(reader, "columns: %zu of numbers, %zu of categories, %zu ignored",
                    counts[FPS_USE_NUMBER] + counts[FPS_USE_BLANK], counts[FPS_USE_CATEGORY],
                    counts[FPS_USE_NONE]);
    if (head->layout.width > map->column_set->columns.count)
        fps_reader_note(reader, "columns that the first part lacks are ignored");
}

static bool bind_file(column_map *map, const fps_csv_head *head, struct fps_labelled_reader *ctx,
                      GError **error)
{
    const struct fps_labelled_request *request = ctx->request;
    bool is_first = map->positions == NULL, labelled = request->labelling != FPS_LABELS_IGNORED;
    if (map->column_set == NULL && !fps_csv_assign_uses(head, &ctx->data->column_set, error))
        return false;
    if (map->column_set == NULL)
        map->column_set = &ctx->data->column_set;
    if (is_first && request->trains && ctx->input->categories != NULL)
        map->declared = declared_keys(map->column_set, ctx->input->categories);
    return map_columns(map, head, labelled, error) &&
           (labelled || request->trains || map_id(map, head, ctx, is_first, error));
}

static bool read_file(column_map *map, struct fps_labelled_reader *ctx, GError **error)
{
    const char *name = fps_source_file_at(ctx->request->source, ctx->file)->name;
    fps_lines *lines = fps_reader_open(ctx->reader, ctx->file, error);
    g_auto(fps_csv_head) head = {name, ctx->input, map->column_set,
                                 .is_private = ctx->request->is_private,
                                 .is_unlabelled = ctx->request->labelling == FPS_LABELS_IGNORED};
    if (lines == NULL || !fps_csv_head_read(&head, lines, error))
        return false;
    if (head.layout.start == NULL)
        return true;
    if (!bind_file(map, &head, ctx, error))
        return fps_csv_fail_at(&head, error);
    note_uses(ctx->reader, &head, map);
    struct fps_record_handler handler = {on_record, fps_record_writer_end_block, ctx->writers,
                                         NULL};
    uint64_t count = 0;
    return fps_reader_read_rest(ctx->reader, &head.layout, &handler, &count, error);
}

bool fps_csv_read(struct fps_labelled_reader *ctx, GError **error)
{
    g_auto(column_map) map = {.column_set = ctx->request->column_set};
    bool ok = true;
    ctx->format = &map;
    for (; ok && ctx->file < fps_source_file_count(ctx->request->source); ctx->file++)
        ok = read_file(&map, ctx, error);
    ctx->format = NULL;
    return ok && fps_reader_finish(ctx->reader, error);
}
