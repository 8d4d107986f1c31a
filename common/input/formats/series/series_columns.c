/* Which columns of a series are its time, its label and its other inputs. */
#include "common/input/formats/csv/head.h"
#include "common/input/formats/series/series.h"

#include <math.h>

static const char *const time_names[] = {"time", "timestamp", "datetime", "date", "ds", NULL};

void fps_series_format_clear(fps_series_format *format)
{
    FPS_EACH (column, format->values)
        g_free(column->name);
    fps_list_clear(format->values);
    g_free(format->time.name);
    g_free(format->separator);
    *format = (fps_series_format){0};
}

char *fps_series_column_name(const struct fps_series_column *column)
{
    return column->name != NULL ? g_strdup(fps_text_excerpt(column->name).text)
                                : g_strdup_printf("column %" G_GUINT64_FORMAT, column->place + 1);
}

static size_t find_name(char *const *names, const char *name)
{
    for (size_t index = 0; names != NULL && names[index] != NULL; index++)
        if (g_ascii_strcasecmp(names[index], name) == 0)
            return index;
    return FPS_NO_COLUMN;
}

static bool bind_column(const struct fps_series_column *column, char *const *names, size_t *index,
                        GError **error)
{
    *index = column->place;
    if (names == NULL || column->name == NULL || *column->name == '\0')
        return true;
    *index = find_name(names, column->name);
    return *index != FPS_NO_COLUMN || fps_fail(error, FPS_INVALID, "no column is named \"%s\"",
                                               fps_text_excerpt(column->name).text);
}

bool fps_series_bind(const fps_series_format *format, char *const *names,
                     struct fps_series_binding *binding, GError **error)
{
    binding->width = names != NULL ? g_strv_length((char **)names) : format->width;
    for (size_t i = 0; i < format->values.count; i++)
        if (!bind_column(&format->values.at[i], names, &binding->values[i], error))
            return false;
    return format->time_kind == FPS_TIME_NONE ||
           bind_column(&format->time, names, &binding->time, error);
}

/* Choosing the columns */

static bool find_requested(const fps_csv_head *head, const struct fps_column *asked,
                           const char *key, size_t *index, GError **error)
{
    if (!fps_column_is_set(asked))
        return true;
    *index = asked->name != NULL ? find_name(head->names, asked->name) : asked->number - 1;
    if (*index < head->layout.width)
        return true;
    if (asked->name != NULL)
        return fps_fail(error, FPS_INVALID, "no column is named \"%s\" (input.columns.%s)",
                        fps_text_excerpt(asked->name).text, key);
    return fps_fail(error, FPS_INVALID, "there is no column %zu (input.columns.%s)", *index + 1,
                    key);
}

static bool mark_requested(const fps_csv_head *head, const fps_column_list *asked, const char *key,
                           bool *marks, GError **error)
{
    FPS_EACH (column, *asked) {
        size_t index = 0;
        if (!find_requested(head, column, key, &index, error))
            return false;
        marks[index] = true;
    }
    return true;
}

/* Eight digits are a date only if all are, since they could be a count of seconds. */
static bool has_dates(const fps_csv_head *head, size_t index, bool is_known_as_time)
{
    size_t dates = fps_record_sample_count(&head->sample, head->first, index, fps_field_is_date);
    struct fps_csv_column_stats stats = fps_csv_column_stats_of(head, head->first, index);
    if (stats.numbers > stats.words)
        return is_known_as_time && dates == stats.numbers + stats.words;
    return 2 * dates > stats.words;
}

static size_t guess_time(const fps_csv_head *head, size_t label, const bool *is_ignored)
{
    for (size_t index = 0; index < head->layout.width; index++)
        if (index != label && !is_ignored[index] && has_dates(head, index, false))
            return index;
    for (const char *const *name = time_names; *name != NULL; name++) {
        size_t index = find_name(head->names, *name);
        if (index != FPS_NO_COLUMN && index != label && !is_ignored[index] &&
            fps_csv_column_stats_of(head, head->first, index).numbers > 0)
            return index;
    }
    return FPS_NO_COLUMN;
}

static size_t guess_label(const fps_csv_head *head, size_t time, const bool *is_ignored)
{
    size_t last = FPS_NO_COLUMN;
    for (size_t index = 0; index < head->layout.width; index++) {
        if (index == time || is_ignored[index])
            continue;
        if (head->names != NULL && fps_csv_is_label_name(fps_text_field(head->names[index])))
            return index;
        struct fps_csv_column_stats stats = fps_csv_column_stats_of(head, head->first, index);
        last = stats.words > stats.numbers && last != FPS_NO_COLUMN ? last : index;
    }
    return last;
}

/* Whether a column is a useful input. One that only numbers the records would take a model outside
 * its training range at once. */
static bool is_an_input(const fps_csv_head *head, size_t index)
{
    struct fps_csv_column_stats stats = fps_csv_column_stats_of(head, head->first, index);
    double before = NAN, value = 0;
    size_t steps = 0;
    for (size_t r = head->first; r < head->sample.records.count; r++) {
        if (!fps_field_real(fps_record_field(&head->sample.records.at[r], index), '.', &value))
            continue;
        steps += fabs(value - before) == 1;
        before = value;
    }
    bool counts = steps + 1 == stats.numbers && fps_csv_is_distinct(head, head->first, index);
    return stats.numbers > stats.words && !counts;
}

static struct fps_series_column column_at(const fps_csv_head *head, size_t index)
{
    return (struct fps_series_column){head->names != NULL ? g_strdup(head->names[index]) : NULL,
                                      index};
}

bool fps_series_choose(const fps_csv_head *head, fps_series_format *format, GError **error)
{
    const struct fps_columns *asked = &head->input->columns;
    size_t width = head->layout.width, time = FPS_NO_COLUMN, label = FPS_NO_COLUMN;
    g_autofree bool *is_ignored = g_new0(bool, width + 1), *is_asked = g_new0(bool, width + 1);
    if (!find_requested(head, &asked->time, "time", &time, error) ||
        !find_requested(head, &asked->label, "label", &label, error) ||
        !mark_requested(head, &asked->ignore, "ignore", is_ignored, error) ||
        !mark_requested(head, &asked->features, "features", is_asked, error))
        return false;
    time = time != FPS_NO_COLUMN ? time : guess_time(head, label, is_ignored);
    label = label != FPS_NO_COLUMN ? label : guess_label(head, time, is_ignored);
    if (label == FPS_NO_COLUMN || label == time)
        return fps_fail(error, FPS_INVALID,
                        "no column is left to forecast; set input.columns.label");
    *fps_list_add(format->values) = column_at(head, label);
    for (size_t index = 0; index < width; index++)
        if (index != label && index != time && !is_ignored[index] &&
            (asked->features.count > 0 ? is_asked[index] : is_an_input(head, index)))
            *fps_list_add(format->values) = column_at(head, index);
    if (time != FPS_NO_COLUMN) {
        format->time = column_at(head, time);
        struct fps_csv_column_stats stats = fps_csv_column_stats_of(head, head->first, time);
        format->time_kind = has_dates(head, time, true) || stats.numbers <= stats.words
                                ? FPS_TIME_DATE
                                : FPS_TIME_NUMBER;
    }
    format->separator = g_strdup(head->layout.dialect.separator);
    format->decimal_comma = head->layout.decimal_comma;
    format->width = width;
    return format->values.count <= FPS_MAX_SERIES_COLUMNS ||
           fps_fail(error, FPS_INVALID,
                    "a series may have %d inputs; choose input.columns.features",
                    FPS_MAX_SERIES_COLUMNS);
}
