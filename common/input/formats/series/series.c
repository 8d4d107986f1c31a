#include "common/input/formats/series/series.h"

#include "common/base/text.h"
#include "common/input/formats/csv/head.h"
#include "common/input/text/cell.h"
#include "common/input/text/reader.h"

#include <math.h>

static bool take_time(const fps_series_format *form, struct fps_cell cell,
                      const struct fps_layout *layout, double *time, GError **error)
{
    if (form->time_kind == FPS_TIME_NUMBER)
        return fps_cell_real(cell, layout, time, error) &&
               (fabs(*time) <= FPS_MAX_SERIES_VALUE || fps_cell_fail(cell, "is too large", error));
    *time = fps_date_parse(fps_cell_field(cell), form->date_order, NULL);
    if (isnan(*time) && form->date_order == FPS_DATES_AUTO)
        *time = fps_date_parse(fps_cell_field(cell), FPS_MONTH_FIRST, NULL);
    return !isnan(*time) || fps_cell_fail(cell, "is not a date, such as 2026-01-31 18:30", error);
}

bool fps_series_parse_record(const fps_series_format *form,
                             const struct fps_series_binding *binding,
                             const struct fps_input *input, const struct fps_layout *layout,
                             const struct fps_record *record, double *reading, GError **error)
{
    if (record->written < binding->width || record->count > binding->width)
        return fps_fail(error, FPS_INVALID, "\"%s\" has %zu field%s, and other lines have %zu",
                        fps_record_excerpt(record).text, record->written,
                        fps_plural(record->written), binding->width);
    *reading = NAN;
    if (form->time_kind != FPS_TIME_NONE &&
        !take_time(form, (struct fps_cell){record, binding->time, "time", input->missing}, layout,
                   reading, error))
        return false;
    for (size_t i = 0; i < form->values.count; i++) {
        const char *name = form->values.at[i].name;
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

/* Files. A reading is gathered behind what is needed to sort it. */

enum {
    PART,
    LINE,
    MONTH_FIRST, /* its time, read that way; the reading has it day first, if that can be */
    IS_DAY_FIRST,
    READING,
};

struct gathering {
    fps_series_format *form;
    const struct fps_input *input;
    const fps_reader *reader;
    struct fps_series_binding binding;
    GArray *all;
    size_t max; /* readings that memory allows */
    GMutex lock;
};

static bool take(void *state, const struct fps_layout *layout, const struct fps_record *record,
                 GError **error)
{
    struct gathering *g = state;
    double item[READING + 1 + FPS_MAX_SERIES_COLUMNS] = {(double)fps_reader_file_index(g->reader),
                                                         (double)record->line};
    if (!fps_series_parse_record(g->form, &g->binding, g->input, layout, record, item + READING,
                                 error))
        return false;
    unsigned traits = 0;
    if (g->form->time_kind == FPS_TIME_DATE) {
        struct fps_field field = fps_record_field(record, g->binding.time);
        item[MONTH_FIRST] = fps_date_parse(field, FPS_MONTH_FIRST, &traits);
        item[IS_DAY_FIRST] = !isnan(fps_date_parse(field, FPS_DAY_FIRST, &traits));
    }
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&g->lock);
    g->form->date_traits |= traits;
    g_array_append_vals(g->all, item, 1);
    return g->all->len <= g->max ||
           fps_fail(error, FPS_FULL, "the series has more records than fit in --memory");
}

static void end_block(G_GNUC_UNUSED void *state)
{
}

static void note_form(fps_reader *reader, const fps_series_format *form)
{
    g_autofree char *separator = fps_separator_name(form->separator);
    fps_reader_note(reader, "fields separated by %s%s", separator,
                    form->decimal_comma ? ", with decimal commas" : "");
    g_autoptr(GString) text = g_string_new(NULL);
    FPS_EACH (column, form->values) {
        g_autofree char *name = fps_series_column_name(column);
        g_string_append_printf(
            text, column == form->values.at ? "forecasts %s from its own past" : ", %s", name);
    }
    fps_reader_note(reader, "%.400s", text->str);
    if (form->time_kind == FPS_TIME_NONE)
        fps_reader_note(reader, "no column of times, so each record is one step");
    else
        fps_reader_note(reader, "times in column %" G_GUINT64_FORMAT ", as %s",
                        form->time.place + 1,
                        form->time_kind == FPS_TIME_DATE ? "dates" : "numbers");
}

static bool read_part(struct gathering *g, fps_reader *reader, const fps_source *source,
                      size_t part, GError **error)
{
    fps_lines *lines = fps_reader_open(reader, part, error);
    g_auto(fps_csv_head) head = {fps_source_file_at(source, part)->name, .input = g->input};
    if (lines == NULL || !fps_csv_head_read(&head, lines, error))
        return false;
    if (head.layout.start == NULL)
        return true;
    bool is_first = g->form->values.count == 0;
    if ((is_first && !fps_series_choose(&head, g->form, error)) ||
        ((head.names != NULL || g->all == NULL) &&
         !fps_series_bind(g->form, head.names, &g->binding, error)))
        return fps_csv_fail_at(&head, error);
    if (is_first)
        note_form(reader, g->form);
    const struct fps_resources *resources = fps_source_resources(source);
    size_t item_bytes = (READING + 1 + g->form->values.count) * sizeof(double);
    if (g->all == NULL)
        g->all = g_array_new(FALSE, FALSE, (guint)item_bytes);
    g->max = MIN(resources->memory_bytes, G_MAXINT) / item_bytes;
    g_autofree void **states = g_new(void *, resources->threads);
    for (unsigned t = 0; t < resources->threads; t++)
        states[t] = g;
    uint64_t count = 0;
    return fps_reader_read_rest(reader, &head.layout,
                                &(struct fps_record_handler){take, end_block, states, NULL}, &count,
                                error);
}

static double *item_at(GArray *all, size_t index)
{
    return (double *)(all->data + index * g_array_get_element_size(all));
}

static bool settle_order(fps_series_format *form, GArray *all, GError **error)
{
    bool by_day = true, by_month = true, differ = false;
    for (size_t i = 0; i < all->len; i++) {
        const double *item = item_at(all, i);
        by_day &= item[IS_DAY_FIRST] != 0;
        by_month &= !isnan(item[MONTH_FIRST]);
        differ |= item[MONTH_FIRST] != item[READING];
    }
    if (by_day == by_month && (differ || !by_day))
        return fps_fail(error, FPS_INVALID,
                        "its dates %s; set params.dates to day-first or month-first",
                        by_day ? "could have either the day or the month first"
                               : "have the day first in some places, and the month in others");
    if (by_day != by_month)
        form->date_order = by_day ? FPS_DAY_FIRST : FPS_MONTH_FIRST;
    for (size_t i = 0; !by_day && i < all->len; i++)
        item_at(all, i)[READING] = item_at(all, i)[MONTH_FIRST];
    return true;
}

static int by_time(const void *a, const void *b)
{
    const double *first = a, *second = b;
    for (const int *key = (const int[]){READING, PART, LINE, -1}; *key >= 0; key++)
        if (first[*key] < second[*key] || first[*key] > second[*key])
            return first[*key] < second[*key] ? -1 : 1;
    return 0;
}

GArray *fps_series_read(const fps_source *source, fps_series_format *form, struct fps_plan *plan,
                        GError **error)
{
    g_autoptr(fps_reader) reader = fps_reader_new(source, plan);
    struct gathering g = {form, fps_source_input(source), .reader = reader};
    bool is_first = form->values.count == 0;
    unsigned traits = form->date_traits;
    bool ok =
        fps_input_accept_only(g.input, FPS_WORDS("time", "label", "features", "ignore"), error);
    for (size_t part = 0; ok && part < fps_source_file_count(source); part++)
        ok = read_part(&g, reader, source, part, error);
    g_autoptr(GArray) all = g.all;
    if (!is_first)
        form->date_traits = traits;
    if (!ok || !fps_reader_finish(reader, error) || all == NULL ||
        (form->time_kind == FPS_TIME_DATE && form->date_order == FPS_DATES_AUTO &&
         !(settle_order(form, all, error) ||
           fps_fail_within(error, "%s: ", fps_source_file_at(source, 0)->name)))) {
        fps_error_recode(error, FPS_INVALID);
        return NULL;
    }
    g_array_sort(all, by_time);
    GArray *readings = g_array_sized_new(
        FALSE, FALSE, (guint)((1 + form->values.count) * sizeof(double)), all->len);
    for (size_t i = 0; i < all->len; i++)
        g_array_append_vals(readings, item_at(all, i) + READING, 1);
    return readings;
}
