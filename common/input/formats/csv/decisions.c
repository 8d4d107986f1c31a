#include "common/input/formats/csv/decisions.h"

#include "common/base/text.h"

enum {
    MAX_NAMED_COLUMNS = 5
};

enum kind {
    NUMBERS,
    CATEGORIES,
    DATES,
    TEXT,
    IGNORED,
    KINDS,
};

static enum kind kind_of(const struct fps_column_info *info)
{
    if (!fps_column_use_is_feature(info->use))
        return info->use == FPS_USE_NONE ? IGNORED : KINDS;
    if (info->type == FPS_COLUMN_DATE || info->type == FPS_COLUMN_TEXT)
        return info->type == FPS_COLUMN_DATE ? DATES : TEXT;
    return info->use == FPS_USE_CATEGORY ? CATEGORIES : NUMBERS;
}

static void append_kind(GString *text, const fps_column_set *set, enum kind kind)
{
    static const char *const words[] = {"of numbers", "of categories", "of dates", "of text",
                                        "ignored"};
    g_autoptr(GString) names = g_string_new(NULL);
    size_t count = 0;
    FPS_EACH (info, set->columns)
        if (kind_of(info) == kind && count++ < MAX_NAMED_COLUMNS)
            g_string_append_printf(names, "%s%s", count > 1 ? ", " : "",
                                   fps_text_excerpt(info->name).text);
    if (count > 0 || kind == NUMBERS)
        g_string_append_printf(text, "%s %zu %s", kind > NUMBERS ? "," : "", count, words[kind]);
    if (count > 0 && kind > NUMBERS)
        g_string_append_printf(text, " (%s%s)", names->str,
                               count > MAX_NAMED_COLUMNS ? ", ..." : "");
}

static void append_role(GString *text, const fps_head *head, const char *role, size_t column)
{
    if (column == FPS_NO_COLUMN)
        return;
    g_string_append_printf(text, "%s %s in column %zu", strchr(text->str, ':') != NULL ? "," : ":",
                           role, column + 1);
    if (head->names != NULL && *head->names[column] != '\0')
        g_string_append_printf(text, " (\"%s\")", fps_text_excerpt(head->names[column]).text);
}

void fps_csv_add_decisions(fps_reader *reader, const fps_head *head, const fps_column_map *map)
{
    g_autoptr(GString) text = g_string_new(head->names != NULL ? "a header" : "no header");
    append_role(text, head, "label", map->label);
    append_role(text, head, "id", map->id);
    fps_reader_decide(reader, "%s", text->str);
    g_string_assign(text, "columns:");
    for (enum kind kind = NUMBERS; kind < KINDS; kind++)
        append_kind(text, map->column_set, kind);
    fps_reader_decide(reader, "%s", text->str);
    if (head->width > map->column_set->columns.count)
        fps_reader_decide(reader, "columns that the first part lacks are ignored");
}
