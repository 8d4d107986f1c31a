#include "common/input/formats/series/rows.h"

#include <inttypes.h>
#include <math.h>

void fps_series_rows_clear(fps_series_rows *rows)
{
    FPS_EACH (key, rows->keys)
        g_free(key->column.name);
    fps_list_clear(rows->keys);
    g_clear_pointer(&rows->all, g_array_unref);
}

static size_t reading_bytes(const fps_series_rows *rows)
{
    return (1 + rows->format->values.count) * sizeof(double);
}

void fps_series_rows_begin_file(fps_series_rows *rows, const struct fps_series_sample *sample,
                                const struct fps_series_binding *binding)
{
    if (rows->all == NULL) {
        fps_series_keys_choose(rows, sample, binding);
        size_t key_bytes = (rows->keys.count + 1) / 2 * sizeof(double);
        rows->all = g_array_new(
            FALSE, TRUE, (guint)(sizeof(struct fps_series_row) + reading_bytes(rows) + key_bytes));
    }
    FPS_EACH (key, rows->keys)
        if (sample->names != NULL)
            fps_series_bind_column(&key->column, sample->names, &key->index, NULL);
}

static bool has_open_order(const fps_series_format *format)
{
    return format->time_kind == FPS_TIME_DATE && format->notation == FPS_AS_DATE &&
           format->date_order == FPS_DATES_AUTO;
}

void fps_series_rows_add(fps_series_rows *rows, const struct fps_series_binding *binding,
                         size_t file, const struct fps_record *record, const double *reading)
{
    const fps_series_format *format = rows->format;
    g_array_set_size(rows->all, rows->all->len + 1);
    struct fps_series_row *row = fps_series_row_at(rows, rows->all->len - 1);
    row->file = (uint32_t)file;
    row->line = record->line;
    memcpy(row->reading, reading, reading_bytes(rows));
    for (size_t k = 0; k < rows->keys.count; k++)
        fps_series_row_keys(rows, row)[k] =
            (uint32_t)fps_field_hash(fps_record_field(record, rows->keys.at[k].index));
    unsigned traits = 0;
    if (has_open_order(format)) {
        fps_date_evidence_add(&rows->evidence, fps_record_field(record, binding->time));
        for (unsigned order = FPS_DAY_FIRST; order < FPS_DATE_ORDERS; order++)
            row->in_order[order - FPS_DAY_FIRST] =
                fps_series_time_of(format, binding, record, order, &traits);
    } else if (format->time_kind == FPS_TIME_DATE) {
        fps_series_time_of(format, binding, record, format->date_order, &traits);
    }
    row->has_short_year = (traits & FPS_DATE_HAS_SHORT_YEAR) != 0;
    rows->date_traits |= traits & FPS_DATE_PRINTED_TRAITS;
}

static int compare(double a, double b)
{
    return (a > b) - (a < b);
}

static int by_line(const void *a, const void *b)
{
    const struct fps_series_row *first = a, *second = b;
    return 2 * compare(first->file, second->file) +
           compare((double)first->line, (double)second->line);
}

static int by_position(const void *a, const void *b)
{
    const struct fps_series_row *first = a, *second = b;
    return compare(first->position, second->position);
}

static int by_time(const void *a, const void *b)
{
    const struct fps_series_row *first = a, *second = b;
    return 2 * compare(*first->reading, *second->reading) + by_position(a, b);
}

/* Moving whole rows is slow, and most files are in order. */
static void sort(fps_series_rows *rows, GCompareFunc order)
{
    for (size_t r = 1; r < rows->all->len; r++) {
        if (order(fps_series_row_at(rows, r - 1), fps_series_row_at(rows, r)) > 0) {
            g_array_sort(rows->all, order);
            return;
        }
    }
}

/* The direction of time */

/* A time that comes round again takes the shorter way. */
static bool runs_backwards(const fps_series_rows *rows, size_t first, size_t end)
{
    double cycle = fps_notation_cycle(rows->format->notation), balance = 0;
    for (size_t r = first + 1; r < end; r++) {
        double step =
            *fps_series_row_at(rows, r)->reading - *fps_series_row_at(rows, r - 1)->reading;
        if (cycle > 0 && fabs(step) == cycle / 2)
            continue;
        balance += compare(cycle > 0 ? remainder(step, cycle) : step, 0);
    }
    return balance < 0;
}

/* Records with the same time are newest first if their file is. */
static void number_from_oldest(fps_series_rows *rows)
{
    for (size_t first = 0, end = 0; first < rows->all->len; first = end) {
        while (end < rows->all->len &&
               fps_series_row_at(rows, end)->file == fps_series_row_at(rows, first)->file)
            end++;
        bool is_backwards = runs_backwards(rows, first, end);
        rows->is_newest_first |= is_backwards;
        for (size_t r = first; r < end; r++)
            fps_series_row_at(rows, r)->position =
                (uint32_t)(is_backwards ? first + end - 1 - r : r);
    }
    sort(rows, by_position);
    for (size_t r = 1; r < rows->all->len; r++) {
        double *time = fps_series_row_at(rows, r)->reading;
        *time = fps_period_next(*time, rows->format->notation,
                                *fps_series_row_at(rows, r - 1)->reading);
    }
}

/* What sorting by time has brought together. */
struct overlap {
    size_t count; /* of records with the time of one far from them, but with another label */
    const struct fps_series_row *first;
    bool has_reordered;
    size_t repeats;
};

static struct overlap find_overlap(const fps_series_rows *rows)
{
    struct overlap overlap = {0};
    for (size_t r = 1; r < rows->all->len; r++) {
        const struct fps_series_row *row = fps_series_row_at(rows, r),
                                    *before = fps_series_row_at(rows, r - 1);
        overlap.has_reordered |= row->position < before->position;
        overlap.repeats += *row->reading == *before->reading;
        if (*row->reading == *before->reading && row->position > before->position + 1 &&
            islessgreater(row->reading[1], before->reading[1]) && overlap.count++ == 0)
            overlap.first = row;
    }
    return overlap;
}

static void drop_time(fps_series_rows *rows)
{
    fps_series_time_clear(rows->format);
    sort(rows, by_position);
    for (size_t r = 0; r < rows->all->len; r++)
        *fps_series_row_at(rows, r)->reading = NAN;
}

/* Refuses series that follow one another without a column to tell them apart. `is_directed` is
 * false for records in no order, which are one series. */
static bool check_no_restart(fps_series_rows *rows, bool is_directed, GError **error)
{
    struct overlap overlap = find_overlap(rows);
    g_autofree char *name = fps_series_column_name(&rows->format->time);
    bool is_no_time = rows->doubts.time_may_restart &&
                      (overlap.has_reordered || 3 * overlap.repeats > rows->all->len);
    if (is_no_time && rows->is_newest_first)
        return fps_fail(error, FPS_INVALID,
                        "%s counts down, but is no full time; if the records are newest first, "
                        "reverse them, and otherwise add that column to input.columns.ignore",
                        name);
    if (is_no_time)
        drop_time(rows);
    if (is_no_time || !is_directed || overlap.count < 3 || 4 * overlap.count < rows->all->len)
        return true;
    return fps_fail(error, FPS_INVALID,
                    "the times in %s come again with other values, as at line %" PRIu64
                    "; if these are "
                    "several series, split the file, and if they are one, oldest first, add that "
                    "column to input.columns.ignore",
                    name, overlap.first->line);
}

/* The label */

static bool has_three_values(const fps_series_rows *rows, size_t column)
{
    double first = NAN, second = NAN;
    for (size_t r = 0; r < rows->all->len; r++) {
        double value = fps_series_row_at(rows, r)->reading[1 + column];
        if (isnan(value) || value == first || value == second)
            continue;
        if (!isnan(second))
            return true;
        *(isnan(first) ? &first : &second) = value;
    }
    return false;
}

/* A column that only began like a flag, as rain does in a dry month, is the label after all. */
static void settle_label(fps_series_rows *rows)
{
    struct fps_series_column *values = rows->format->values.at, label = *values;
    size_t column = rows->format->values.count - 1;
    while (column > 0 && !(rows->doubts.may_be_label[column] && has_three_values(rows, column)))
        column--;
    if (column == 0 || (values[column].place < label.place && has_three_values(rows, 0)))
        return;
    *values = values[column];
    values[column] = label;
    for (size_t r = 0; r < rows->all->len; r++) {
        double *cells = fps_series_row_at(rows, r)->reading + 1, value = *cells;
        *cells = cells[column];
        cells[column] = value;
    }
}

bool fps_series_rows_settle(fps_series_rows *rows, GError **error)
{
    sort(rows, by_line);
    if (has_open_order(rows->format) && !fps_series_settle_date_order(rows, error))
        return false;
    fps_series_settle_centuries(rows);
    number_from_oldest(rows);
    struct fps_run run = {0};
    for (size_t r = 0; r < rows->all->len; r++)
        fps_run_add(&run, *fps_series_row_at(rows, r)->reading);
    sort(rows, by_time);
    if (!fps_series_keys_check(rows, error) ||
        !check_no_restart(rows, fps_run_is_directed(&run), error))
        return false;
    settle_label(rows);
    return true;
}
