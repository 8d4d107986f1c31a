#include "apps/forecast/model.h"

#include "apps/lib/npy.h"

#include <math.h>

enum {
    VERSION = 2, /* 1 had neither closures, nor periods, nor parts of a time */
    DIGITS = 9,
};

/* The scaling, as named numbers */

typedef void visit_fn(void *context, const char *name, double *value);

static void visit_closures(struct fps_calendar *calendar, visit_fn *visit, void *context)
{
    double count = (double)calendar->closure_count;
    visit(context, "closures", &count);
    calendar->closure_count = (size_t)fmin(fmax(count, 0), FPS_MAX_CLOSURES);
    if (calendar->closure_count == 0)
        return;
    visit(context, "day", &calendar->day);
    visit(context, "slot", &calendar->slot);
    for (size_t i = 0; i < calendar->closure_count; i++) {
        char name[32];
        g_snprintf(name, sizeof name, "closure %zu start", i + 1);
        visit(context, name, &calendar->closures[i].start);
        g_snprintf(name, sizeof name, "closure %zu length", i + 1);
        visit(context, name, &calendar->closures[i].length);
    }
}

static void visit_scaling(struct fps_scaling *scaling, visit_fn *visit, void *context)
{
    double whole[] = {(double)scaling->columns, scaling->cycles, scaling->calendar.is_dated,
                      scaling->keeps_time};
    static const char *const names[] = {"columns", "cycles", "dated", "regular"};
    for (size_t i = 0; i < G_N_ELEMENTS(whole); i++)
        visit(context, names[i], &whole[i]);
    scaling->columns = (size_t)fmin(fmax(whole[0], 1), FPS_MAX_SERIES_COLUMNS);
    scaling->cycles = (unsigned)fmin(fmax(whole[1], 0), 2);
    scaling->calendar.is_dated = whole[2] != 0;
    scaling->keeps_time = whole[3] != 0;
    visit(context, "step", &scaling->calendar.step);
    visit_closures(&scaling->calendar, visit, context);
    visit(context, "change in a step", &scaling->step_scale);
    visit(context, "change in a horizon", &scaling->horizon_scale);
    for (size_t c = 0; c < scaling->columns; c++) {
        char name[32];
        g_snprintf(name, sizeof name, "mean %zu", c + 1);
        visit(context, name, &scaling->means[c]);
        g_snprintf(name, sizeof name, "scale %zu", c + 1);
        visit(context, name, &scaling->scales[c]);
    }
}

static void set_metadata(void *plan, const char *name, double *value)
{
    g_autofree char *key = g_strconcat(FPS_META_HIDDEN_PREFIX, name, NULL);
    fps_plan_set_metadata(plan, key, *value);
}

static void get_metadata(void *plan, const char *name, double *value)
{
    g_autofree char *key = g_strconcat(FPS_META_HIDDEN_PREFIX, name, NULL);
    *value = fps_plan_metadata(plan, key);
}

static void set_member(void *json, const char *name, double *value)
{
    json_object_set_new(json, name, json_real(*value));
}

static void get_member(void *json, const char *name, double *value)
{
    *value = json_number_value(json_object_get(json, name));
}

static bool is_scale(double value)
{
    return value > 0 && value <= 4 * FPS_MAX_SERIES_VALUE;
}

static bool read_scaling(struct fps_scaling *scaling, const fps_job *job, visit_fn *get,
                         void *context)
{
    *scaling = (struct fps_scaling){0};
    visit_scaling(scaling, get, context);
    fps_scaling_shape(scaling, job->params);
    const struct fps_calendar *calendar = &scaling->calendar;
    bool ok = is_scale(calendar->step) && is_scale(scaling->step_scale) &&
              is_scale(scaling->horizon_scale);
    for (size_t i = 0; i < calendar->closure_count; i++)
        ok &= is_scale(calendar->day) && is_scale(calendar->slot) &&
              is_scale(calendar->closures[i].length) && isfinite(calendar->closures[i].start);
    for (size_t c = 0; c < scaling->columns; c++)
        ok &= is_scale(scaling->scales[c]) && fabs(scaling->means[c]) <= 2 * FPS_MAX_SERIES_VALUE;
    return ok;
}

void fps_scaling_to_plan(const struct fps_scaling *scaling, struct fps_plan *plan)
{
    struct fps_scaling copy = *scaling;
    visit_scaling(&copy, set_metadata, plan);
}

bool fps_scaling_of(const fps_job *job, const struct fps_plan *plan, struct fps_scaling *scaling)
{
    return read_scaling(scaling, job, get_metadata, (void *)plan);
}

/* The format of the series */

static json_t *column_json(const struct fps_series_column *column)
{
    return json_pack("{so so}", "name", fps_json_text(column->name), "place",
                     fps_json_count(column->place));
}

static const char *const part_keys[FPS_TIME_PARTS] = {"quarter", "month", "week",   "day",
                                                      "clock",   "hour",  "minute", "second"};

/* The notation that a time of this kind has unless the JSON names one. */
static enum fps_notation usual_notation(unsigned time_kind)
{
    return time_kind == FPS_TIME_NUMBER ? FPS_AS_NUMBER : FPS_AS_DATE;
}

static json_t *format_json(const fps_series_format *format)
{
    json_t *values = json_array();
    FPS_EACH (column, format->values)
        json_array_append_new(values, column_json(column));
    json_t *json =
        json_pack("{so so si si si ss sb so}", "values", values, "time", column_json(&format->time),
                  "time_kind", format->time_kind, "date_order", format->date_order, "date_traits",
                  format->date_traits, "separator", format->separator, "decimal_comma",
                  format->decimal_comma, "width", fps_json_count(format->width));
    if (format->notation != usual_notation(format->time_kind))
        json_object_set_new(json, "notation", json_integer(format->notation));
    if (format->first_month > 0)
        json_object_set_new(json, "first_month", json_integer(format->first_month));
    for (unsigned part = 0; part < FPS_TIME_PARTS; part++)
        if (fps_series_has_part(format, part))
            json_object_set_new(json, part_keys[part], column_json(&format->parts[part]));
    return json;
}

GBytes *fps_series_format_to_bytes(const fps_series_format *format)
{
    char *text = fps_json_line(format_json(format));
    return g_bytes_new_take(text, strlen(text));
}

static unsigned clamped_at(const json_t *json, const char *key, unsigned max)
{
    return (unsigned)fmin(fmax(fps_json_number_at(json, key), 0), max);
}

static struct fps_series_column column_of(const json_t *json)
{
    return (struct fps_series_column){g_strdup(json_string_value(json_object_get(json, "name"))),
                                      .place = clamped_at(json, "place", G_MAXINT)};
}

bool fps_series_format_read(fps_series_format *format, const json_t *json, size_t columns)
{
    const json_t *values = json_object_get(json, "values");
    *format =
        (fps_series_format){.time = column_of(json_object_get(json, "time")),
                            .time_kind = clamped_at(json, "time_kind", FPS_TIME_DATE),
                            .date_order = clamped_at(json, "date_order", FPS_YEAR_FIRST),
                            .date_traits = clamped_at(json, "date_traits", 7),
                            .separator = g_strdup(fps_json_text_at(json, "separator")),
                            .decimal_comma = json_is_true(json_object_get(json, "decimal_comma")),
                            .width = clamped_at(json, "width", G_MAXINT)};
    format->notation = json_object_get(json, "notation") != NULL
                           ? clamped_at(json, "notation", FPS_NOTATIONS - 1)
                           : usual_notation(format->time_kind);
    format->first_month = clamped_at(json, "first_month", 11);
    for (unsigned part = 0; part < FPS_TIME_PARTS; part++) {
        format->parts[part] = column_of(json_object_get(json, part_keys[part]));
        format->used_parts |= json_object_get(json, part_keys[part]) != NULL ? 1U << part : 0;
    }
    for (size_t c = 0; c < json_array_size(values); c++)
        *fps_list_add(format->values) = column_of(json_array_get(values, c));
    return format->values.count == columns && *format->separator != '\0';
}

enum fps_arrival fps_forecaster_add(fps_forecaster *model, double *reading)
{
    struct fps_samples rows = model->recent.rows;
    if (rows.count > 0)
        *reading = fps_period_next(*reading, model->format.notation,
                                   fps_samples_at(rows, rows.count - 1)->time);
    return fps_sample_buffer_add(&model->recent, reading);
}

void fps_forecast_append_line(GString *text, const fps_series_format *format,
                              const struct fps_sample_row *target, struct fps_prediction prediction)
{
    g_string_append_printf(text, "%s\t", fps_series_format_time(format, target->time).text);
    if (fps_sample_row_is(target, FPS_SAMPLE_LABELLED))
        g_string_append_printf(text, "%.15g", *target->values);
    g_string_append_printf(text, "\t%.*g\t%.*g\t%.4f\t%.*g\n", DIGITS, prediction.batch, DIGITS,
                           prediction.speed, prediction.weight, DIGITS, prediction.hybrid);
}

/* The folder */

static bool save_weights(const char *folder, const char *name, GBytes *weights, GError **error)
{
    struct fps_table shape = {
        .type = FPS_F32, .rows = g_bytes_get_size(weights) / sizeof(float), .width = 1};
    return fps_npy_write(folder, name, &shape, g_bytes_get_data(weights, NULL), error);
}

bool fps_forecaster_save(const fps_forecaster *model, const struct fps_forecast_params *params,
                         const char *folder, GError **error)
{
    struct fps_scaling scaling = model->scaling;
    json_t *numbers = json_object();
    visit_scaling(&scaling, set_member, numbers);
    g_autoptr(json_t) json = json_pack("{si so so}", "version", VERSION, "form",
                                       format_json(&model->format), "scaling", numbers);
    g_autofree char *path = g_build_filename(folder, "model.json", NULL);
    g_autofree char *text = json_dumps(json, JSON_INDENT(2));
    struct fps_samples recent = fps_samples_last(model->recent.rows, fps_recent_rows(params));
    struct fps_table shape = {
        .type = FPS_F64, .rows = recent.count, .width = fps_sample_row_width(&scaling)};
    return g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0666, error) &&
           save_weights(folder, "batch.npy", model->batch, error) &&
           save_weights(folder, "speed.npy", model->speed, error) &&
           fps_npy_write(folder, "recent.npy", &shape, recent.cells, error);
}

/* A copy of the cells of a .npy file. If `shape.rows` is 0, any number of rows is accepted. */
static GBytes *load_matrix(const char *folder, const char *name, struct fps_table shape,
                           GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, error);
    g_autoptr(GBytes) bytes = file != NULL ? g_mapped_file_get_bytes(file) : NULL;
    struct fps_npy_matrix matrix;
    if (bytes == NULL ||
        !(fps_npy_parse(bytes, &matrix, error) || fps_fail_within(error, "%s: ", path)))
        return NULL;
    shape.rows = shape.rows > 0 ? shape.rows : matrix.shape.rows;
    if (fps_table_same_shape(&shape, &matrix.shape))
        return g_bytes_new(matrix.cells, fps_table_bytes(&shape));
    fps_set_error(error, FPS_INVALID, "%s does not have the shape that the job calls for", path);
    return NULL;
}

static bool load_files(fps_forecaster *model, const char *folder, GError **error)
{
    const struct fps_scaling *scaling = model->recent.rows.scaling = &model->scaling;
    struct fps_table weights = {
        .type = FPS_F32, .rows = fps_lstm_weights(scaling->net), .width = 1};
    struct fps_table rows = {.type = FPS_F64, .width = fps_sample_row_width(scaling)};
    g_autoptr(GBytes) recent = NULL;
    if ((model->batch = load_matrix(folder, "batch.npy", weights, error)) == NULL ||
        (model->speed = load_matrix(folder, "speed.npy", weights, error)) == NULL ||
        (recent = load_matrix(folder, "recent.npy", rows, error)) == NULL)
        return false;
    fps_sample_buffer_append(&model->recent, fps_samples_in(scaling, recent));
    return model->recent.rows.count > fps_lead_rows(scaling) ||
           fps_fail(error, FPS_INVALID, "%s/recent.npy has too few rows", folder);
}

bool fps_forecaster_load(fps_forecaster *model, const fps_job *job, const char *folder,
                         GError **error)
{
    g_autofree char *path = g_build_filename(folder, "model.json", NULL);
    g_autoptr(json_t) json = fps_settings_load(path, error);
    if (json == NULL)
        return false;
    double version = fps_json_number_at(json, "version");
    if (version != 1 && version != VERSION)
        return fps_fail(error, FPS_INVALID,
                        "%s has a format that this flexps cannot read; upgrade it", path);
    if (!read_scaling(&model->scaling, job, get_member, json_object_get(json, "scaling")) ||
        !fps_series_format_read(&model->format, json_object_get(json, "form"),
                                model->scaling.columns))
        return fps_fail(error, FPS_INVALID, "%s is damaged", path);
    return load_files(model, folder, error) || fps_error_recode(error, FPS_INVALID);
}

void fps_forecaster_clear(fps_forecaster *model)
{
    fps_series_format_clear(&model->format);
    g_clear_pointer(&model->batch, g_bytes_unref);
    g_clear_pointer(&model->speed, g_bytes_unref);
    fps_sample_buffer_clear(&model->recent);
}
