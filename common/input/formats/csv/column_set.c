#include "common/input/formats/csv/column_set.h"

#include "common/base/json.h"
#include "common/input/ids/ids.h"

bool fps_column_set_add(fps_column_set *column_set, const char *name, enum fps_column_use use,
                        GError **error)
{
    size_t number = column_set->columns.count + 1;
    if (number > FPS_MAX_COLUMNS)
        return fps_fail(error, FPS_CONFLICT, "there can be at most %d columns", FPS_MAX_COLUMNS);
    if (strlen(name) > FPS_MAX_ID_BYTES)
        return fps_fail(error, FPS_CONFLICT, "the name of column %zu is over %d bytes", number,
                        FPS_MAX_ID_BYTES);
    *fps_list_add(column_set->columns) =
        (struct fps_column_info){g_strdup(name), use,
                                 .type = use == FPS_USE_NUMBER  ? FPS_COLUMN_NUMBER
                                         : use == FPS_USE_BLANK ? FPS_COLUMN_BLANK
                                                                : FPS_COLUMN_WORD};
    return use == FPS_USE_NONE || fps_column_set_index(column_set, number - 1, error);
}

bool fps_column_set_index(fps_column_set *column_set, size_t column, GError **error)
{
    const char *name = column_set->columns.at[column].name;
    size_t other = fps_column_set_find(column_set, name);
    if (other != FPS_NO_COLUMN && other != column)
        return fps_fail(error, FPS_CONFLICT,
                        "columns %zu and %zu are both named \"%s\"; rename one, or give its "
                        "number in input.columns.ignore",
                        other + 1, column + 1, fps_text_excerpt(name).text);
    if (column_set->by_name == NULL)
        column_set->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_hash_table_insert(column_set->by_name, g_utf8_casefold(name, -1),
                        GSIZE_TO_POINTER(column + 1));
    return true;
}

void fps_column_info_dump(const struct fps_column_info *info, json_t *object)
{
    const struct fps_column_notation *notation = &info->notation;
    if (info->type == FPS_COLUMN_DATE || info->type == FPS_COLUMN_TEXT)
        json_object_set_new(object, "type",
                            json_string(info->type == FPS_COLUMN_DATE ? "date" : "text"));
    if (*notation->unit != '\0')
        json_object_set_new(object, "unit", json_string(notation->unit));
    if (notation->decimal == FPS_DECIMAL_POINT || notation->decimal == FPS_DECIMAL_COMMA)
        json_object_set_new(object, "decimal", json_string(FPS_DECIMAL_WORDS[notation->decimal]));
    if (notation->date_order != FPS_DATES_AUTO)
        json_object_set_new(object, "dates",
                            json_string(FPS_DATE_ORDER_WORDS[notation->date_order]));
}

/* The index of a member's value among `words`: 0 if it is absent, and -1 if it is none of them. */
static int choice_of(const json_t *object, const char *key, const char *const *words)
{
    for (int i = 0; words[i] != NULL; i++)
        if (json_object_get(object, key) == NULL ||
            strcmp(fps_json_text_at(object, key), words[i]) == 0)
            return i;
    return -1;
}

bool fps_column_info_load(struct fps_column_info *info, const json_t *object)
{
    bool is_number = info->use == FPS_USE_NUMBER;
    int type = choice_of(object, "type", FPS_WORDS("", is_number ? "date" : "text"));
    int decimal = choice_of(object, "decimal", FPS_DECIMAL_WORDS);
    int order = choice_of(object, "dates", FPS_DATE_ORDER_WORDS);
    if (type < 0 || decimal < 0 || order < 0 ||
        (type > 0 && !is_number && info->use != FPS_USE_CATEGORY))
        return false;
    if (type > 0)
        info->type = is_number ? FPS_COLUMN_DATE : FPS_COLUMN_TEXT;
    info->notation.decimal = (enum fps_decimal_mark)decimal;
    info->notation.date_order = (enum fps_date_order)order;
    return g_strlcpy(info->notation.unit, fps_json_text_at(object, "unit"), FPS_UNIT_BYTES) <
           FPS_UNIT_BYTES;
}

size_t fps_column_set_find(const fps_column_set *column_set, const char *name)
{
    if (column_set->by_name == NULL)
        return FPS_NO_COLUMN;
    g_autofree char *folded = g_utf8_casefold(name, -1);
    size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(column_set->by_name, folded));
    return number > 0 ? number - 1 : FPS_NO_COLUMN;
}

size_t fps_column_set_first_with_use(const fps_column_set *column_set, enum fps_column_use use)
{
    for (size_t column = 0; column < column_set->columns.count; column++)
        if (column_set->columns.at[column].use == use)
            return column;
    return FPS_NO_COLUMN;
}

void fps_column_set_clear(fps_column_set *column_set)
{
    FPS_EACH (column, column_set->columns)
        g_free(column->name);
    fps_list_clear(column_set->columns);
    g_clear_pointer(&column_set->by_name, g_hash_table_unref);
}

size_t fps_column_set_resolve(const fps_column_set *column_set, const char *key)
{
    size_t column = fps_column_set_find(column_set, key);
    guint64 number = 0;
    if (column == FPS_NO_COLUMN &&
        g_ascii_string_to_unsigned(key, 10, 1, MAX(column_set->columns.count, 1), &number, NULL))
        return number - 1;
    return column;
}

struct fps_field fps_category_name(struct fps_field cell)
{
    static const char *const truths[][2] = {{"true", NULL}, {"false", NULL}};
    if ((cell.size == 4 || cell.size == 5) && fps_field_among_any_case(cell, truths[cell.size - 4]))
        return fps_text_field(truths[cell.size - 4][0]);
    struct fps_field whole = {cell.text, cell.size - 2};
    bool has_zero = cell.size > 2 && cell.text[cell.size - 1] == '0' &&
                    (cell.text[whole.size] == '.' || cell.text[whole.size] == ',');
    return has_zero && fps_field_is_integer(whole) ? whole : cell;
}
