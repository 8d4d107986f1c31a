/* Which columns of a series are its time, its label and its other inputs. */
#include "common/input/formats/csv/head.h"
#include "common/input/formats/series/series.h"

#include <math.h>

static const char *const time_names[] = {"time", "timestamp", "datetime", "date", "ds", NULL};

void fps_series_format_clear(fps_series_format *form)
{
    FPS_EACH (column, form->values)
        g_free(column->name);
    fps_list_clear(form->values);
    g_free(form->time.name);
    g_free(form->separator);
    *form = (fps_series_format){0};
}

char *fps_series_column_name(const struct fps_series_column *column)
{
    return column->name != NULL ? g_strdup(fps_text_excerpt(column->name).text)
                                : g_strdup_printf("column %" G_GUINT64_FORMAT, column->place + 1);
}

static size_t find_name(char *const *names, const char *name)
{
    for (size_t place = 0; names != NULL && names[place] != NULL; place++)
        if (g_ascii_strcasecmp(names[place], name) == 0)
            return place;
    return FPS_NO_COLUMN;
}

static bool bind_column(const struct fps_series_column *column, char *const *names, size_t *place,
                        GError **error)
{
    *place = column->place;
    if (names == NULL || column->name == NULL || *column->name == '\0')
        return true;
    *place = find_name(names, column->name);
    return *place != FPS_NO_COLUMN || fps_fail(error, FPS_INVALID, "no column is named \"%s\"",
                                               fps_text_excerpt(column->name).text);
}

bool fps_series_bind(const fps_series_format *form, char *const *names,
                     struct fps_series_binding *binding, GError **error)
{
    binding->width = names != NULL ? g_strv_length((char **)names) : form->width;
    for (size_t i = 0; i < form->values.count; i++)
        if (!bind_column(&form->values.at[i], names, &binding->values[i], error))
            return false;
    return form->time_kind == FPS_TIME_NONE ||
           bind_column(&form->time, names, &binding->time, error);
}

/* Choosing */

static bool find_asked(const fps_csv_head *head, const struct fps_column *asked, const char *key,
                       size_t *place, GError **error)
{
    if (!fps_column_is_set(asked))
        return true;
    *place = asked->name != NULL ? find_name(head->names, asked->name) : asked->number - 1;
    if (*place < head->layout.width)
        return true;
    if (asked->name != NULL)
        return fps_fail(error, FPS_INVALID, "no column is named \"%s\" (input.columns.%s)",
                        fps_text_excerpt(asked->name).text, key);
    return fps_fail(error, FPS_INVALID, "there is no column %zu (input.columns.%s)", *place + 1,
                    key);
}

static bool mark_asked(const fps_csv_head *head, const fps_column_list *asked, const char *key,
                       bool *marks, GError **error)
{
    FPS_EACH (column, *asked) {
        size_t place = 0;
        if (!find_asked(head, column, key, &place, error))
            return false;
        marks[place] = true;
    }
    return true;
}

/* Eight digits are a date only if all are, since they could be a count of seconds. */
static bool has_dates(const fps_csv_head *head, size_t place, bool is_known_as_time)
{
    size_t dates = fps_record_sample_count(&head->sample, head->first, place, fps_field_is_date);
    struct fps_csv_column_stats contents = fps_csv_column_stats_of(head, head->first, place);
    if (contents.numbers > contents.words)
        return is_known_as_time && dates == contents.numbers + contents.words;
    return 2 * dates > contents.words;
}

static size_t guess_time(const fps_csv_head *head, size_t label, const bool *is_ignored)
{
    for (size_t place = 0; place < head->layout.width; place++)
        if (place != label && !is_ignored[place] && has_dates(head, place, false))
            return place;
    for (const char *const *name = time_names; *name != NULL; name++) {
        size_t place = find_name(head->names, *name);
        if (place != FPS_NO_COLUMN && place != label && !is_ignored[place] &&
            fps_csv_column_stats_of(head, head->first, place).numbers > 0)
            return place;
    }
    return FPS_NO_COLUMN;
}

static size_t guess_label(const fps_csv_head *head, size_t time, const bool *is_ignored)
{
    size_t last = FPS_NO_COLUMN;
    for (size_t place = 0; place < head->layout.width; place++) {
        if (place == time || is_ignored[place])
            continue;
        if (head->names != NULL && fps_csv_is_label_name(fps_text_field(head->names[place])))
            return place;
        struct fps_csv_column_stats contents = fps_csv_column_stats_of(head, head->first, place);
        last = contents.words > contents.numbers && last != FPS_NO_COLUMN ? last : place;
    }
    return last;
}

/* A column that only numbers the records would lead a model off its range at once. */
static bool is_an_input(const fps_csv_head *head, size_t place)
{
    struct fps_csv_column_stats contents = fps_csv_column_stats_of(head, head->first, place);
    double before = NAN, value = 0;
    size_t steps = 0;
    for (size_t r = head->first; r < head->sample.records.count; r++) {
        if (!fps_field_real(fps_record_field(&head->sample.records.at[r], place), '.', &value))
            continue;
        steps += fabs(value - before) == 1;
        before = value;
    }
    bool counts = steps + 1 == contents.numbers && fps_csv_is_distinct(head, head->first, place);
    return contents.numbers > contents.words && !counts;
}

static struct fps_series_column column_at(const fps_csv_head *head, size_t place)
{
    return (struct fps_series_column){head->names != NULL ? g_strdup(head->names[place]) : NULL,
                                      place};
}

bool fps_series_choose(const fps_csv_head *head, fps_series_format *form, GError **error)
{
    const struct fps_columns *asked = &head->input->columns;
    size_t width = head->layout.width, time = FPS_NO_COLUMN, label = FPS_NO_COLUMN;
    g_autofree bool *is_ignored = g_new0(bool, width + 1), *is_asked = g_new0(bool, width + 1);
    if (!find_asked(head, &asked->time, "time", &time, error) ||
        !find_asked(head, &asked->label, "label", &label, error) ||
        !mark_asked(head, &asked->ignore, "ignore", is_ignored, error) ||
        !mark_asked(head, &asked->features, "features", is_asked, error))
        return false;
    time = time != FPS_NO_COLUMN ? time : guess_time(head, label, is_ignored);
    label = label != FPS_NO_COLUMN ? label : guess_label(head, time, is_ignored);
    if (label == FPS_NO_COLUMN || label == time)
        return fps_fail(error, FPS_INVALID,
                        "no column is left to forecast; set input.columns.label");
    *fps_list_add(form->values) = column_at(head, label);
    for (size_t place = 0; place < width; place++)
        if (place != label && place != time && !is_ignored[place] &&
            (asked->features.count > 0 ? is_asked[place] : is_an_input(head, place)))
            *fps_list_add(form->values) = column_at(head, place);
    if (time != FPS_NO_COLUMN) {
        form->time = column_at(head, time);
        struct fps_csv_column_stats contents = fps_csv_column_stats_of(head, head->first, time);
        form->time_kind = has_dates(head, time, true) || contents.numbers <= contents.words
                              ? FPS_TIME_DATE
                              : FPS_TIME_NUMBER;
    }
    form->separator = g_strdup(head->layout.dialect.separator);
    form->decimal_comma = head->layout.decimal_comma;
    form->width = width;
    return form->values.count <= FPS_MAX_SERIES_COLUMNS ||
           fps_fail(error, FPS_INVALID,
                    "a series may have %d inputs; choose input.columns.features",
                    FPS_MAX_SERIES_COLUMNS);
}
