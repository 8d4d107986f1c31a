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

/* How well a column would do as the label. The best is taken, and the last in a tie. */
enum fitness {
    UNFIT,
    WORDS,
    AUXILIARY,  /* an id, a counter, a flag by its name, or a part of the calendar */
    FEW_VALUES, /* a flag or a constant, as far as the sample goes */
    QUANTITY,
    NAMED_VALUE,
    CLOSING_PRICE,
    NAMED_LABEL,
};

static const char *const outcomes[] = {"sales", "demand", "revenue", "consumption", NULL};

/* Under a name such as `time`, numbers that go up and down are durations. */
static bool is_of_calendar(const char *name, const struct fps_series_profile *profile)
{
    return fps_name_is_of_calendar(name) &&
           (fps_run_is_directed(&profile->run) ||
            (profile->integers == profile->filled && !fps_name_is(name, FPS_WORDS("time"))));
}

static bool is_named_auxiliary(const char *name)
{
    return fps_name_has(name, FPS_WORDS("id", "flag", "flags", "is", "has", "code", "status",
                                        "unnamed", "note", "notes", "footnotes", "comment",
                                        "comments", "remarks")) ||
           fps_name_is(name, FPS_WORDS("row", "rownum", "idx", "seq", "quality", "qc", "version",
                                       "lat", "lon", "latitude", "longitude", "store", "station"));
}

static bool is_row_counter(const char *name, const struct fps_series_profile *profile)
{
    return profile->counts && profile->integers == profile->filled &&
           !fps_name_has(name, outcomes) &&
           (profile->run.min == 0 || profile->run.min == 1 ||
            fps_name_is(name, FPS_WORDS("index", "n", "no", "counter", "record")));
}

static bool is_named_close(const char *name)
{
    return fps_name_has(name, FPS_WORDS("close")) &&
           !fps_name_has(name, FPS_WORDS("prev", "previous", "time"));
}

static bool is_adjusted(const char *name)
{
    return fps_name_has(name, FPS_WORDS("adj", "adjusted"));
}

/* In a table of prices, with columns such as Open, High, Low and Volume. */
static bool is_closing_price(const struct fps_series_sample *sample, const char *name)
{
    bool is_price = fps_name_is(name, FPS_WORDS("price", "last", "settle", "closingprice"));
    bool has_close = false, has_open = false;
    for (size_t column = 0; (is_price || is_named_close(name)) && column < sample->width;
         column++) {
        const char *other = fps_series_name_at(sample, column);
        has_close |= is_named_close(other) && !is_adjusted(other);
        has_open |= fps_name_has(other, FPS_WORDS("open"));
    }
    if (!is_named_close(name) || is_adjusted(name))
        return !has_close && has_open;
    return has_open || g_str_has_suffix(name, "Close") ||
           fps_name_is(name, FPS_WORDS("close", "closelast", "closeprice"));
}

/* A column with some numbers among its words is a quantity whose other cells are errors. */
static enum fitness fitness_of(const struct fps_series_sample *sample, size_t column)
{
    const char *name = fps_series_name_at(sample, column);
    struct fps_series_profile profile = fps_series_profile_of(sample, column);
    const struct fps_run *run = &profile.run;
    if (name != NULL && fps_name_is_label(fps_text_field(name)))
        return NAMED_LABEL;
    if (4 * (profile.numbers + profile.amounts) < profile.filled ||
        (profile.filled == 0 && (name == NULL || *name == '\0')))
        return WORDS;
    if (is_closing_price(sample, name))
        return CLOSING_PRICE;
    if (fps_name_is(name, FPS_WORDS("value", "obsvalue")))
        return NAMED_VALUE;
    if (is_named_auxiliary(name) || is_of_calendar(name, &profile) ||
        is_row_counter(name, &profile))
        return AUXILIARY;
    return profile.is_binary ||
                   (profile.numbers == profile.filled && run->count > 1 && run->min == run->max)
               ? FEW_VALUES
               : QUANTITY;
}

/* Another column that the user may as well expect as the label, or FPS_NO_COLUMN. */
static size_t find_rival(const struct fps_series_sample *sample, const enum fitness *fitness,
                         size_t label)
{
    const char *name = fps_series_name_at(sample, label);
    bool is_outcome = fps_name_has(name, outcomes) ||
                      fps_name_has(name, FPS_WORDS("total", "count", "cnt", "quantity", "units",
                                                   "profit", "orders", "value"));
    for (size_t column = 0; column < label; column++)
        if (fitness[column] == fitness[label] &&
            (fitness[label] == CLOSING_PRICE ||
             (fitness[label] == QUANTITY && !is_outcome &&
              fps_name_has(fps_series_name_at(sample, column), outcomes))))
            return column;
    return FPS_NO_COLUMN;
}

static bool guess_label(const struct fps_series_sample *sample, const enum fitness *fitness,
                        size_t *label, GError **error)
{
    *label = 0;
    for (size_t column = 1; column < sample->width; column++)
        if (fitness[column] >= fitness[*label] && fitness[*label] != NAMED_LABEL)
            *label = column;
    if (fitness[*label] == UNFIT)
        return fps_fail(error, FPS_INVALID,
                        "no column is left to forecast; set input.columns.label");
    size_t rival = find_rival(sample, fitness, *label);
    return rival == FPS_NO_COLUMN ||
           fps_fail(error, FPS_INVALID,
                    "the column to forecast could be %s or %s; set input.columns.label",
                    fps_series_title_at(sample, rival).text,
                    fps_series_title_at(sample, *label).text);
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
    return fps_series_profile_is_numeric(&profile) && !profile.counts;
}

/* Flags for each column. */
struct marks {
    bool *is_ignored, *is_feature, *is_taken;
};

static void rate_columns(const struct fps_series_sample *sample, const fps_series_format *format,
                         const struct marks *marks, enum fitness *fitness)
{
    for (size_t column = 0; column < sample->width; column++)
        fitness[column] = marks->is_ignored[column] || fps_series_is_time(format, column)
                              ? UNFIT
                              : fitness_of(sample, column);
}

/* Numbers such as the hour or the month are inputs even where they are parts of the time. */
static bool choose_values(const struct fps_series_sample *sample, size_t label,
                          const struct marks *marks, fps_series_format *format,
                          struct fps_series_doubts *doubts, GError **error)
{
    g_autofree enum fitness *fitness = g_new0(enum fitness, sample->width + 1);
    if (label == FPS_NO_COLUMN) {
        rate_columns(sample, format, marks, fitness);
        if (!guess_label(sample, fitness, &label, error))
            return false;
    }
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
        doubts->may_be_label[format->values.count] =
            fitness[column] == FEW_VALUES && fitness[label] <= QUANTITY &&
            (column > label || fitness[label] == FEW_VALUES);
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
    for (size_t column = 0; column < width; column++) {
        const char *name = fps_series_name_at(sample, column);
        marks.is_taken[column] = marks.is_ignored[column] || column == label ||
                                 (name != NULL && fps_name_is_label(fps_text_field(name)));
    }
    return fps_series_choose_time(sample, time, marks.is_taken, format, doubts, error) &&
           choose_values(sample, label, &marks, format, doubts, error);
}
