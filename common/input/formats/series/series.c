/* Reads the files of a series. */
#include "common/input/formats/series/rows.h"
#include "common/input/reader/reader.h"

enum {
    MAX_NAMED_INPUTS = 16
};

struct series_reader {
    fps_series_rows *rows;
    const struct fps_input *input;
    fps_reader *reader;
    struct fps_series_binding binding;
    struct fps_layout layout; /* of the current file */
    size_t max;               /* rows that memory allows */
    GMutex lock;
};

static bool on_rows(void *state, const fps_column_batch *batch, size_t *row, size_t end,
                    GError **error)
{
    struct series_reader *ctx = state;
    double reading[1 + FPS_MAX_SERIES_COLUMNS];
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ctx->lock);
    for (; *row < end; ++*row) {
        if (!fps_series_take_row(ctx->rows->format, &ctx->binding, &ctx->layout, batch, *row,
                                 reading, error))
            return false;
        fps_series_rows_add(ctx->rows, &ctx->binding, fps_reader_file_index(ctx->reader),
                            &batch->records[*row], reading);
        if (ctx->rows->all->len > ctx->max)
            return fps_fail(error, FPS_FULL, "the series has more records than fit in --memory");
    }
    return true;
}

static void take_units(const fps_head *head, fps_series_format *format)
{
    FPS_EACH (column, format->values) {
        size_t index = 0;
        if (fps_series_bind_column(column, head->names, &index, NULL))
            g_strlcpy(column->unit, fps_head_notation(head, index).unit, FPS_UNIT_BYTES);
    }
}

void fps_series_find_units(const fps_source *source, fps_series_format *format)
{
    struct fps_plan plan = {0};
    g_autoptr(fps_reader) reader = fps_reader_new(source, &plan);
    g_auto(fps_head) head = {.spec = &fps_any_columns};
    if (fps_reader_open_head(reader, 0, &head, NULL) && head.layout.start != NULL)
        take_units(&head, format);
    fps_plan_clear(&plan);
}

static bool begin_file(struct series_reader *ctx, const fps_head *head, GError **error)
{
    fps_series_format *format = ctx->rows->format;
    struct fps_series_sample sample = {ctx->input, head->names, head->width,
                                       head->sample.records.at, head->sample.records.count};
    if (format->values.count == 0) {
        if (!fps_series_choose(&sample, format, &ctx->rows->doubts, error))
            return false;
        format->separator = g_strdup(head->keys != NULL ? "," : head->layout.dialect.separator);
        format->decimal_comma = head->layout.decimal == FPS_DECIMAL_COMMA;
        take_units(head, format);
    }
    if ((head->names != NULL || ctx->rows->all == NULL) &&
        !fps_series_bind(format, head->names, &ctx->binding, error))
        return false;
    fps_series_rows_begin_file(ctx->rows, &sample, &ctx->binding);
    return true;
}

static bool read_file(struct series_reader *ctx, const fps_source *source, size_t file,
                      GError **error)
{
    g_auto(fps_head) head = {.spec = &fps_any_columns};
    if (!fps_reader_open_head(ctx->reader, file, &head, error))
        return false;
    if (head.layout.start == NULL)
        return true;
    if (!begin_file(ctx, &head, error))
        return fps_head_fail_at(&head, error);
    const struct fps_resources *resources = fps_source_resources(source);
    ctx->max = MIN(resources->memory_bytes, G_MAXINT) / g_array_get_element_size(ctx->rows->all);
    g_autofree void **states = g_new(void *, resources->threads);
    for (unsigned t = 0; t < resources->threads; t++)
        states[t] = ctx;
    struct fps_column_request requests[FPS_MAX_SERIES_COLUMNS];
    fps_series_request_values(ctx->rows->format, &ctx->binding, &head, requests);
    head.layout.min_fields = head.layout.max_fields = ctx->binding.width;
    ctx->layout = head.layout;
    return fps_reader_read_batches(ctx->reader, &head.layout, requests,
                                   ctx->rows->format->values.count,
                                   &(struct fps_batch_handler){on_rows, .states = states}, error);
}

static void append_name(GString *text, const char *before, const struct fps_series_column *column)
{
    g_autofree char *name = fps_series_column_name(column);
    g_string_append_printf(text, "%s%s", before, name);
}

static void add_decisions(const fps_series_rows *rows, struct fps_plan *plan)
{
    const fps_series_format *format = rows->format;
    g_autoptr(GString) text = g_string_new(NULL);
    append_name(text, "forecasts ", format->values.at);
    g_string_append(text, " from its own past");
    for (size_t c = 1; c < MIN(format->values.count, MAX_NAMED_INPUTS); c++)
        append_name(text, c == 1 ? " and that of " : ", ", &format->values.at[c]);
    if (format->values.count > MAX_NAMED_INPUTS)
        g_string_append_printf(text, " and %zu more", format->values.count - MAX_NAMED_INPUTS);
    fps_plan_add_decision(plan, "%s", text->str);
    if (format->time_kind == FPS_TIME_NONE) {
        fps_plan_add_decision(plan, "no column of times, so each record is one step");
        return;
    }
    append_name(g_string_truncate(text, 0), "times in ", &format->time);
    for (unsigned part = 0; part < FPS_TIME_PARTS; part++)
        if (fps_series_has_part(format, part))
            append_name(text, " and ", &format->parts[part]);
    g_string_append_printf(text, ", as %s", fps_notation_name(fps_series_notation(format)));
    if (format->notation == FPS_AS_DATE && format->date_order != FPS_DATES_AUTO)
        g_string_append_printf(text, ", %s", FPS_DATE_ORDER_WORDS[format->date_order]);
    fps_plan_add_decision(plan, "%s%s", text->str, rows->is_newest_first ? ", newest first" : "");
}

GArray *fps_series_read(const fps_source *source, fps_series_format *format, struct fps_plan *plan,
                        GError **error)
{
    g_autoptr(fps_reader) reader = fps_reader_new(source, plan);
    g_auto(fps_series_rows) rows = {format, .is_history = format->values.count == 0};
    struct series_reader ctx = {&rows, fps_source_input(source), .reader = reader};
    bool ok = fps_input_accept_only(
        ctx.input, FPS_WORDS("time", "label", "features", "ignore", "dates", "decimal"), error);
    for (size_t file = 0; ok && file < fps_source_file_count(source); file++)
        ok = read_file(&ctx, source, file, error);
    if (!ok || !fps_reader_finish(reader, error) || rows.all == NULL ||
        !(fps_series_rows_settle(&rows, error) ||
          fps_fail_within(error, "%s: ", fps_source_file_at(source, 0)->name))) {
        fps_error_recode(error, FPS_INVALID);
        return NULL;
    }
    if (rows.is_history) {
        format->last_time = *fps_series_row_at(&rows, rows.all->len - 1)->reading;
        format->date_traits |= rows.date_traits;
        add_decisions(&rows, plan);
    }
    GArray *readings = g_array_sized_new(
        FALSE, FALSE, (guint)((1 + format->values.count) * sizeof(double)), rows.all->len);
    for (size_t r = 0; r < rows.all->len; r++)
        g_array_append_vals(readings, fps_series_row_at(&rows, r)->reading, 1);
    return readings;
}
