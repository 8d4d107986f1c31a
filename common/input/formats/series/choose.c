/* Which columns of a series are its label and its other inputs. */
#include "common/input/formats/series/choose.h"

static bool find_asked(const struct fps_series_sample *sample, const struct fps_column *asked,
                       const char *key, size_t *index, GError **error)
{
    if (!fps_column_is_set(asked))
        return true;
    *index = asked->name != NULL ? fps_names_find(sample->names, asked->name) : asked->number - 1;
    if (*index < sample->width)
        return true;
    if (asked->name != NULL)
        return fps_fail(error, FPS_INVALID, "no column is named \"%s\" (input.columns.%s)",
                        fps_text_excerpt(asked->name).text, key);
    return fps_fail(error, FPS_INVALID, "there is no column %zu (input.columns.%s)", *index + 1,
                    key);
}

bool fps_series_mark_asked(const struct fps_series_sample *sample, const fps_column_list *asked,
                           const char *key, bool *marks, GError **error)
{
    FPS_EACH (column, *asked) {
        size_t index = 0;
        if (!find_asked(sample, column, key, &index, error))
            return false;
        marks[index] = true;
    }
    return true;
}

/* Whether a column is a useful input. One that only numbers the records would take a model outside
 * its training range at once. */
static bool is_an_input(const struct fps_series_sample *sample, const fps_series_format *format,
                        const struct fps_series_doubts *doubts, size_t column)
{
    struct fps_series_profile profile = fps_series_profile_of(sample, column);
    bool restarts = doubts->time_may_restart && MIN(profile.run.rises, profile.run.falls) > 0;
    if (format->time_kind != FPS_TIME_NONE && column == format->time.place && !restarts)
        return false;
    return fps_series_profile_is_numeric(&profile) && !profile.counts &&
           !fps_series_is_timestamps(fps_series_name_at(sample, column), &profile);
}

/* Flags for each column. */
struct marks {
    bool *is_ignored, *is_feature, *is_taken;
};

/* Numbers such as the hour or the month are inputs even where they are parts of the time. */
static bool choose_values(const struct fps_series_sample *sample, size_t label,
                          const struct marks *marks, fps_series_format *format,
                          struct fps_series_doubts *doubts, GError **error)
{
    g_autofree bool *may_be_label = g_new0(bool, sample->width + 1);
    if (label == FPS_NO_COLUMN &&
        !fps_series_choose_label(sample, marks->is_ignored, format, &label, may_be_label, error))
        return false;
    *fps_list_add(format->values) = fps_series_column_at(sample, label);
    for (size_t column = 0; column < sample->width; column++) {
        bool is_date = format->time_kind == FPS_TIME_DATE && column == format->time.place;
        if (column == label || marks->is_ignored[column] ||
            (is_date && format->notation != FPS_AS_YEAR) ||
            !(sample->input->columns.features.count > 0
                  ? marks->is_feature[column]
                  : is_an_input(sample, format, doubts, column)))
            continue;
        if (format->values.count == FPS_MAX_SERIES_COLUMNS)
            return fps_fail(error, FPS_INVALID,
                            "a series may have %d inputs; choose input.columns.features",
                            FPS_MAX_SERIES_COLUMNS);
        doubts->may_be_label[format->values.count] = may_be_label[column];
        *fps_list_add(format->values) = fps_series_column_at(sample, column);
    }
    return true;
}

bool fps_series_choose(const struct fps_series_sample *sample, fps_series_format *format,
                       struct fps_series_doubts *doubts, GError **error)
{
    const struct fps_columns *asked = &sample->input->columns;
    size_t width = format->width = sample->width, time = FPS_NO_COLUMN, label = FPS_NO_COLUMN;
    g_autofree bool *flags = g_new0(bool, 3 * width + 1);
    struct marks marks = {flags, flags + width, flags + 2 * width};
    if (!find_asked(sample, &asked->time, "time", &time, error) ||
        !find_asked(sample, &asked->label, "label", &label, error) ||
        !fps_series_mark_asked(sample, &asked->ignore, "ignore", marks.is_ignored, error) ||
        !fps_series_mark_asked(sample, &asked->features, "features", marks.is_feature, error))
        return false;
    if (label != FPS_NO_COLUMN && label == time)
        return fps_fail(error, FPS_INVALID,
                        "no column is left to forecast; set input.columns.label");
    for (size_t column = 0; column < width; column++)
        marks.is_taken[column] = marks.is_ignored[column] || column == label ||
                                 fps_series_is_named_label(sample, column);
    return fps_series_choose_time(sample, time, marks.is_taken, format, doubts, error) &&
           choose_values(sample, label, &marks, format, doubts, error);
}
