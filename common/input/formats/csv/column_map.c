#include "common/input/formats/csv/column_map.h"

#include "common/input/formats/csv/column_uses.h"

static bool map_by_name(fps_column_map *map, const fps_head *head, GError **error)
{
    for (size_t position = 0; position < head->width; position++) {
        g_autofree char *name = fps_head_column_name(head, position);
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

static bool map_in_order(fps_column_map *map, size_t width, bool needs_label, GError **error)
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

bool fps_column_map_bind(fps_column_map *map, const fps_head *head, bool needs_label,
                         GError **error)
{
    size_t count = map->column_set->columns.count, width = head->width;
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
static bool map_requested_id(fps_column_map *map, const fps_head *head, GError **error)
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
    for (map->id = 0; map->id < head->width; map->id++)
        if (asked->name != NULL ? g_ascii_strcasecmp(head->names[map->id], asked->name) == 0
                                : map->id == known)
            return true;
    return fps_fail(error, FPS_CONFLICT, "no column matches input.columns.id");
}

bool fps_column_map_find_id(fps_column_map *map, const fps_head *head, GError **error)
{
    if (!map_requested_id(map, head, error))
        return false;
    if (map->id == FPS_NO_COLUMN && map->column_set->has_header)
        map->id = fps_csv_find_id(head, map->column_set);
    return true;
}

/* A unit may be left out, and a currency added. But 12 may be 12% or 1200%. */
static bool is_same_unit(const char *own, const char *known, double max)
{
    if (*own == '\0')
        return strcmp(known, "%") != 0 || max <= 1;
    return *known == '\0' ? g_unichar_type(g_utf8_get_char(own)) == G_UNICODE_CURRENCY_SYMBOL
                          : g_ascii_strcasecmp(own, known) == 0;
}

bool fps_column_map_notation(const fps_column_map *map, const fps_head *head, size_t column,
                             struct fps_column_notation *notation, GError **error)
{
    const struct fps_column_info *info = &map->column_set->columns.at[column];
    size_t position = map->positions[column];
    *notation = fps_head_notation(head, position);
    if (notation->decimal == FPS_DECIMAL_UNKNOWN)
        notation->decimal = info->notation.decimal;
    if (notation->date_order == FPS_DATES_AUTO)
        notation->date_order = info->notation.date_order;
    const struct fps_column_profile *profile = &head->profiles[MIN(position, head->width - 1)];
    if (profile->numbers == 0)
        memcpy(notation->unit, info->notation.unit, sizeof notation->unit);
    notation->has_booleans = profile->numbers == 0;
    return info->type != FPS_COLUMN_NUMBER ||
           is_same_unit(notation->unit, info->notation.unit, profile->max) ||
           fps_fail(error, FPS_CONFLICT,
                    "the column \"%s\" has the unit \"%s\" here, but \"%s\" in the first file of "
                    "training; write both in the same way",
                    fps_text_excerpt(info->name).text, notation->unit, info->notation.unit);
}

void fps_column_map_clear(fps_column_map *map)
{
    g_clear_pointer(&map->positions, g_free);
}
