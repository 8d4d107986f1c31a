#include "common/input/formats/series/series.h"

#include "common/base/text.h"
#include "common/input/formats/csv/head.h"
#include "common/input/text/cell.h"
#include "common/input/text/reader.h"

#include <math.h>

static bool parse_time(const fps_series_format *format, struct fps_cell cell,
                       const struct fps_layout *layout, double *time, GError **error)
{
    if (format->time_kind == FPS_TIME_NUMBER)
        return fps_cell_real(cell, layout, time, error) &&
               (fabs(*time) <= FPS_MAX_SERIES_VALUE || fps_cell_fail(cell, "is too large", error));
    *time = fps_date_parse(fps_cell_field(cell), format->date_order, NULL);
    if (format->date_order == FPS_DATES_AUTO && fps_field_is_date(fps_cell_field(cell)))
        return true;
    return !isnan(*time) || fps_cell_fail(cell, "is not a date, such as 2026-01-31 18:30", error);
}

bool fps_series_parse_record(const fps_series_format *format,
                             const struct fps_series_binding *binding,
                             const struct fps_input *input, const struct fps_layout *layout,
                             const struct fps_record *record, double *reading, GError **error)
{
    if (record->written < binding->width || record->count > binding->width)
        return fps_fail(error, FPS_INVALID, "\"%s\" has %zu field%s, and other lines have %zu",
                        fps_record_excerpt(record).text, record->written,
                        fps_plural(record->written), binding->width);
    *reading = NAN;
    if (format->time_kind != FPS_TIME_NONE &&
        !parse_time(format, (struct fps_cell){record, binding->time, "time", input->missing},
                    layout, reading, error))
        return false;
    for (size_t i = 0; i < format->values.count; i++) {
        const char *name = format->values.at[i].name;
        struct fps_cell cell = {record, binding->values[i],
                                name != NULL ? name
                                : i == 0     ? "label"
                                             : "feature",
                                input->missing};
        double *value = &reading[1 + i];
        *value = NAN;
        if (!fps_cell_is_empty(cell) && !fps_field_is_missing_marker(fps_cell_field(cell)) &&
            !(fps_cell_real(cell, layout, value, error) &&
              (fabs(*value) <= FPS_MAX_SERIES_VALUE || fps_cell_fail(cell, "is too large", error))))
            return false;
    }
    return true;
}

/* Reading files. Each record becomes an array of doubles: these sort keys, and then the reading. */

enum {
    FILE_INDEX,
    LINE,
    IN_ORDER = LINE, /* plus an enum fps_date_order: the time, if its date is read so */
    READING = IN_ORDER + FPS_DATE_ORDERS,
};

struct series_reader {
    fps_series_format *form;
    const struct fps_input *input;
    const fps_reader *reader;
    struct fps_series_binding binding;
    GArray *all;
    struct fps_date_evidence evidence;
    size_t max; /* readings that memory allows */
    GMutex lock;
};

static bool on_record(void *state, const struct fps_layout *layout, const struct fps_record *record,
                      GError **error)
{
    struct series_reader *ctx = state;
    double item[READING + 1 + FPS_MAX_SERIES_COLUMNS] = {(double)fps_reader_file_index(ctx->reader),
                                                         (double)record->line};
    if (!fps_series_parse_record(ctx->form, &ctx->binding, ctx->input, layout, record,
                                 item + READING, error))
        return false;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ctx->lock);
    if (ctx->form->time_kind == FPS_TIME_DATE) {
        struct fps_field field = fps_record_field(record, ctx->binding.time);
        fps_date_evidence_add(&ctx->evidence, field);
        for (unsigned order = FPS_DAY_FIRST; order < FPS_DATE_ORDERS; order++)
            item[IN_ORDER + order] = fps_date_parse(field, order, &ctx->form->date_traits);
    }
    g_array_append_vals(ctx->all, item, 1);
    return ctx->all->len <= ctx->max ||
           fps_fail(error, FPS_FULL, "the series has more records than fit in --memory");
}

static void end_block(G_GNUC_UNUSED void *state)
{
}

static void note_format(fps_reader *reader, const fps_series_format *format)
{
    g_autofree char *separator = fps_separator_name(format->separator);
    fps_reader_note(reader, "fields separated by %s%s", separator,
                    format->decimal_comma ? ", with decimal commas" : "");
    g_autoptr(GString) text = g_string_new(NULL);
    FPS_EACH (column, format->values) {
        g_autofree char *name = fps_series_column_name(column);
        g_string_append_printf(
            text, column == format->values.at ? "forecasts %s from its own past" : ", %s", name);
    }
    fps_reader_note(reader, "%.400s", text->str);
    if (format->time_kind == FPS_TIME_NONE)
        fps_reader_note(reader, "no column of times, so each record is one step");
    else
        fps_reader_note(reader, "times in column %" G_GUINT64_FORMAT ", as %s",
                        format->time.place + 1,
                        format->time_kind == FPS_TIME_DATE ? "dates" : "numbers");
}

static bool read_file(struct series_reader *ctx, fps_reader *reader, const fps_source *source,
                      size_t file, GError **error)
{
    fps_lines *lines = fps_reader_open(reader, file, error);
    g_auto(fps_csv_head) head = {fps_source_file_at(source, file)->name, .input = ctx->input};
    if (lines == NULL || !fps_csv_head_read(&head, lines, error))
        return false;
    if (head.layout.start == NULL)
        return true;
    bool is_first = ctx->form->values.count == 0;
    if ((is_first && !fps_series_choose(&head, ctx->form, error)) ||
        ((head.names != NULL || ctx->all == NULL) &&
         !fps_series_bind(ctx->form, head.names, &ctx->binding, error)))
        return fps_csv_fail_at(&head, error);
    if (is_first)
        note_format(reader, ctx->form);
    const struct fps_resources *resources = fps_source_resources(source);
    size_t item_bytes = (READING + 1 + ctx->form->values.count) * sizeof(double);
    if (ctx->all == NULL)
        ctx->all = g_array_new(FALSE, FALSE, (guint)item_bytes);
    ctx->max = MIN(resources->memory_bytes, G_MAXINT) / item_bytes;
    g_autofree void **states = g_new(void *, resources->threads);
    for (unsigned t = 0; t < resources->threads; t++)
        states[t] = ctx;
    uint64_t count = 0;
    return fps_reader_read_rest(reader, &head.layout,
                                &(struct fps_record_handler){on_record, end_block, states, NULL},
                                &count, error);
}

static double *item_at(GArray *all, size_t index)
{
    return (double *)(all->data + index * g_array_get_element_size(all));
}

static bool resolve_date_order(const struct series_reader *ctx, GArray *all, GError **error)
{
    enum fps_date_order order = FPS_DATES_AUTO;
    g_autoptr(GError) cause = NULL;
    if (!fps_date_evidence_order(&ctx->evidence, &order, &cause))
        return fps_fail(error, FPS_INVALID,
                        "%s; set params.dates to day-first, month-first or year-first",
                        cause->message);
    ctx->form->date_order = order;
    for (size_t i = 0; order != FPS_DATES_AUTO && i < all->len; i++)
        item_at(all, i)[READING] = item_at(all, i)[IN_ORDER + order];
    return true;
}

static int by_time(const void *a, const void *b)
{
    const double *first = a, *second = b;
    for (const int *key = (const int[]){READING, FILE_INDEX, LINE, -1}; *key >= 0; key++)
        if (first[*key] < second[*key] || first[*key] > second[*key])
            return first[*key] < second[*key] ? -1 : 1;
    return 0;
}

GArray *fps_series_read(const fps_source *source, fps_series_format *format, struct fps_plan *plan,
                        GError **error)
{
    g_autoptr(fps_reader) reader = fps_reader_new(source, plan);
    struct series_reader ctx = {format, fps_source_input(source), .reader = reader};
    bool is_first = format->values.count == 0;
    unsigned traits = format->date_traits;
    bool ok =
        fps_input_accept_only(ctx.input, FPS_WORDS("time", "label", "features", "ignore"), error);
    for (size_t file = 0; ok && file < fps_source_file_count(source); file++)
        ok = read_file(&ctx, reader, source, file, error);
    g_autoptr(GArray) all = ctx.all;
    if (!is_first)
        format->date_traits = traits;
    if (!ok || !fps_reader_finish(reader, error) || all == NULL ||
        (format->time_kind == FPS_TIME_DATE && format->date_order == FPS_DATES_AUTO &&
         !(resolve_date_order(&ctx, all, error) ||
           fps_fail_within(error, "%s: ", fps_source_file_at(source, 0)->name)))) {
        fps_error_recode(error, FPS_INVALID);
        return NULL;
    }
    g_array_sort(all, by_time);
    GArray *readings = g_array_sized_new(
        FALSE, FALSE, (guint)((1 + format->values.count) * sizeof(double)), all->len);
    for (size_t i = 0; i < all->len; i++)
        g_array_append_vals(readings, item_at(all, i) + READING, 1);
    return readings;
}
