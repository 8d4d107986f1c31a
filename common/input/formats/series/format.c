/* Finds the columns of a series' format in a file or a stream, and reads one record. */
#include "common/base/text.h"
#include "common/input/formats/series/choose.h"
#include "common/input/text/cell.h"

#include <math.h>

void fps_series_time_clear(fps_series_format *format)
{
    g_clear_pointer(&format->time.name, g_free);
    for (size_t part = 0; part < FPS_TIME_PARTS; part++)
        g_clear_pointer(&format->parts[part].name, g_free);
    format->time.place = format->used_parts = format->first_month = format->date_traits = 0;
    format->time_kind = FPS_TIME_NONE;
    format->notation = FPS_AS_DATE;
}

void fps_series_format_clear(fps_series_format *format)
{
    FPS_EACH (column, format->values)
        g_free(column->name);
    fps_list_clear(format->values);
    fps_series_time_clear(format);
    g_free(format->separator);
    *format = (fps_series_format){0};
}

bool fps_series_is_time(const fps_series_format *format, size_t column)
{
    for (unsigned part = 0; part < FPS_TIME_PARTS; part++)
        if (fps_series_has_part(format, part) && format->parts[part].place == column)
            return true;
    return format->time_kind != FPS_TIME_NONE && format->time.place == column;
}

bool fps_series_bind_column(const struct fps_series_column *column, char *const *names,
                            size_t *index, GError **error)
{
    *index = column->place;
    if (names == NULL || column->name == NULL || *column->name == '\0')
        return true;
    *index = fps_names_find(names, column->name);
    return *index != FPS_NO_COLUMN || fps_fail(error, FPS_INVALID, "no column is named \"%s\"",
                                               fps_text_excerpt(column->name).text);
}

bool fps_series_bind(const fps_series_format *format, char *const *names,
                     struct fps_series_binding *binding, GError **error)
{
    binding->width = names != NULL ? g_strv_length((char **)names) : format->width;
    for (size_t i = 0; i < format->values.count; i++)
        if (!fps_series_bind_column(&format->values.at[i], names, &binding->values[i], error))
            return false;
    for (unsigned part = 0; part < FPS_TIME_PARTS; part++)
        if (fps_series_has_part(format, part) &&
            !fps_series_bind_column(&format->parts[part], names, &binding->parts[part], error))
            return false;
    return format->time_kind == FPS_TIME_NONE ||
           fps_series_bind_column(&format->time, names, &binding->time, error);
}

static bool check_size(struct fps_cell cell, double value, GError **error)
{
    return !(fabs(value) > FPS_MAX_SERIES_VALUE) || fps_cell_fail(cell, "is too large", error);
}

static bool parse_time(const fps_series_format *format, const struct fps_series_binding *binding,
                       struct fps_cell cell, const struct fps_layout *layout, double *time,
                       GError **error)
{
    if (format->notation == FPS_AS_NUMBER)
        return fps_cell_real(cell, layout, time, error) && check_size(cell, *time, error);
    *time = fps_series_time_of(format, binding, cell.record, format->date_order, NULL);
    if (!isnan(*time))
        return true;
    if (!fps_series_check_parts(format, binding, cell.record, error))
        return false;
    if (format->notation == FPS_AS_DATE)
        return (format->date_order == FPS_DATES_AUTO && fps_field_is_date(fps_cell_field(cell))) ||
               fps_cell_fail(cell, "is not a date, such as 2026-01-31 18:30", error);
    g_autofree char *cause = g_strdup_printf("is unlike the other times, which are %s",
                                             fps_notation_name(format->notation));
    return fps_cell_fail(cell, cause, error);
}

void fps_series_keep_unit(const struct fps_series_column *column,
                          struct fps_column_request *request)
{
    if (*column->unit != '\0' && (*request->notation.unit != '\0' || *column->unit == '%'))
        memcpy(request->notation.unit, column->unit, FPS_UNIT_BYTES);
}

void fps_series_request_values(const fps_series_format *format,
                               const struct fps_series_binding *binding, const fps_head *head,
                               struct fps_column_request *requests)
{
    for (size_t i = 0; i < format->values.count; i++) {
        const char *name = format->values.at[i].name;
        requests[i] = (struct fps_column_request){binding->values[i],
                                                  name != NULL ? name
                                                  : i == 0     ? "label"
                                                               : "feature",
                                                  .type = FPS_COLUMN_NUMBER};
        requests[i].notation = fps_head_notation(head, binding->values[i]);
        fps_series_keep_unit(&format->values.at[i], &requests[i]);
        if (format->decimal_comma && requests[i].notation.decimal == FPS_DECIMAL_UNKNOWN)
            requests[i].notation.decimal = FPS_DECIMAL_COMMA;
    }
}

bool fps_series_take_row(const fps_series_format *format, const struct fps_series_binding *binding,
                         const struct fps_layout *layout, const fps_column_batch *batch, size_t row,
                         double *reading, GError **error)
{
    struct fps_cell time = {&batch->records[row], binding->time, "time", batch->missing};
    *reading = NAN;
    if (format->time_kind != FPS_TIME_NONE &&
        !parse_time(format, binding, time, layout, reading, error))
        return false;
    for (size_t i = 0; i < format->values.count; i++) {
        reading[1 + i] = fps_column_batch_number(batch, i, row);
        if (!check_size(fps_column_batch_cell(batch, i, row), reading[1 + i], error))
            return false;
    }
    return true;
}
