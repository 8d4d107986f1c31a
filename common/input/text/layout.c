#include "common/input/text/layout.h"

#include "common/base/text.h"

/* A footer such as "60 rows selected" is no pair of ids with a remark. */
static bool ends_in_remark(const struct fps_record *record, size_t max_fields)
{
    size_t ids = 0;
    for (size_t i = 0; i < max_fields; i++)
        ids += record->fields[i].size == 0 || fps_field_is_integer(record->fields[i]);
    return ids >= MIN(max_fields, 2) && !fps_field_is_integer(record->fields[max_fields]);
}

bool fps_layout_check_record(const struct fps_layout *layout, const struct fps_record *record,
                             GError **error)
{
    if (record->error != NULL && layout->dialect.keys != NULL)
        return fps_fail(error, FPS_INVALID, "\"%s\" %s",
                        fps_field_excerpt(record->fields[record->count - 1]).text, record->error);
    if (record->error != NULL)
        return fps_fail(error, FPS_INVALID, "\"%s\" %s (column %zu)",
                        fps_field_excerpt(record->fields[record->count - 1]).text, record->error,
                        record->count);
    uint32_t number = 0;
    if (layout->last_counted_line != 0 && record->line > layout->last_counted_line &&
        fps_field_digits(record->fields[0], &number) && number <= 1)
        return fps_fail(error, FPS_INVALID,
                        "column 1 was taken for row numbers, but starts again at %u; give "
                        "input.columns as numbers",
                        number);
    if (record->written < layout->min_fields)
        return fps_fail(error, FPS_INVALID, "\"%s\" has %zu field%s, and other lines have %zu",
                        fps_record_excerpt(record).text, record->written,
                        fps_plural(record->written), layout->min_fields);
    return record->count <= layout->max_fields ||
           (layout->allows_remarks && ends_in_remark(record, layout->max_fields)) ||
           fps_fail(error, FPS_INVALID,
                    "\"%s\" makes more than the %zu fields of other lines; quote a field that "
                    "holds the separator%s",
                    fps_field_excerpt(record->fields[layout->max_fields]).text, layout->max_fields,
                    layout->width_advice != NULL ? layout->width_advice : "");
}

bool fps_layout_is_header(const struct fps_layout *layout, const struct fps_record *record)
{
    if (layout->header == NULL)
        return false;
    for (size_t i = 0; i < record->count; i++) {
        const char *name = layout->header[i];
        struct fps_field field = record->fields[i];
        if (name == NULL || strlen(name) != field.size ||
            g_ascii_strncasecmp(name, field.text, field.size) != 0)
            return false;
    }
    return layout->header[record->count] == NULL;
}
