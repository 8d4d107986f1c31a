#include "common/input/text/column_batch.h"

#include "common/base/sizes.h"
#include "common/base/text.h"

#include <math.h>

enum {
    BATCH_CELLS = FPS_SIZE(2048, 8), /* with their fields, they stay in a core's cache */
    WIDE_BATCH_CELLS =
        FPS_SIZE(1 << 16, 8), /* in a wide table, each column still needs some rows */
    WIDE_BATCH_ROWS = 15,
    MAX_BATCH_ROWS = 255, /* not a power of two, so that columns share no cache sets */
};

void fps_column_batch_start(fps_column_batch *batch, const struct fps_column_request *requests,
                            size_t width, char *const *missing)
{
    size_t wide_rows = MIN(WIDE_BATCH_CELLS / MAX(width, 1), WIDE_BATCH_ROWS);
    size_t capacity = MIN(MAX(BATCH_CELLS / MAX(width, 1), wide_rows) | 1, MAX_BATCH_ROWS);
    *batch = (fps_column_batch){requests,
                                width,
                                missing,
                                .capacity = capacity,
                                .records = g_new(struct fps_record, capacity),
                                .errors = g_new(GError *, capacity),
                                .cells = g_new(union fps_column_cell, capacity * width),
                                .traits = g_new0(uint8_t, width),
                                .fields = g_array_new(FALSE, FALSE, sizeof(struct fps_field))};
}

void fps_column_batch_reset(fps_column_batch *batch)
{
    for (size_t row = 0; row < batch->count; row++)
        g_clear_error(&batch->errors[row]);
    batch->count = 0;
    g_array_set_size(batch->fields, 0);
}

void fps_column_batch_clear(fps_column_batch *batch)
{
    fps_column_batch_reset(batch);
    g_free(batch->records);
    g_free(batch->errors);
    g_free(batch->cells);
    g_free(batch->traits);
    g_array_unref(batch->fields);
}

bool fps_column_batch_add(fps_column_batch *batch, const struct fps_record *record, GError *error)
{
    g_array_append_vals(batch->fields, record->fields, (guint)record->count);
    batch->records[batch->count] = *record;
    batch->errors[batch->count++] = error;
    return batch->count == batch->capacity;
}

static bool fail_type(const struct fps_column_request *request, struct fps_cell cell,
                      const char *cause, GError **error)
{
    g_autofree char *advised = g_strjoin("; ", cause, request->advice, NULL);
    return fps_cell_fail(cell, advised, error);
}

static bool decode_amount(const struct fps_column_request *request, struct fps_cell cell,
                          double *value, GError **error)
{
    const struct fps_column_notation *notation = &request->notation;
    struct fps_field field = fps_cell_field(cell);
    struct fps_amount amount;
    if (notation->has_booleans) {
        *value = fps_field_among_any_case(field, FPS_WORDS("true", "t", "yes", "y"));
        if (*value == 1 || fps_field_among_any_case(field, FPS_WORDS("false", "f", "no", "n")))
            return true;
    }
    if (!fps_amount_parse(field, &amount) || (*amount.unit != '\0' && *notation->unit == '\0'))
        return fail_type(request, cell, "is not a number", error);
    if (!fps_cell_amount(cell, &amount, notation->decimal, value, error))
        return false;
    if (*value == 0 || g_ascii_strcasecmp(amount.unit, notation->unit) == 0)
        return true;
    g_autofree char *cause =
        g_strdup_printf("is not in the unit \"%s\" of other numbers", notation->unit);
    return fail_type(request, cell, cause, error);
}

static bool decode_date(const struct fps_column_request *request, struct fps_cell cell,
                        double *value, GError **error)
{
    struct fps_field field = fps_cell_field(cell);
    *value = fps_date_parse(field, request->notation.date_order, NULL) / FPS_DAY_SECONDS;
    return !isnan(*value) ||
           fail_type(request, cell,
                     !fps_field_is_date(field) ? "is not a date"
                     : request->notation.date_order == FPS_DATES_AUTO
                         ? "could have the day or the month first, so it needs input.dates"
                         : "has its day and month in another order than other dates",
                     error);
}

/* Any cell but a plain number. */
static void decode_other(const struct fps_column_request *request, struct fps_cell cell,
                         double *value, GError **error)
{
    *value = NAN;
    if (*error != NULL)
        return;
    if (fps_cell_is_empty(cell)) {
        if (request->is_required)
            fps_cell_set_error(cell, "is empty", error);
    } else if (request->is_required || !fps_field_is_missing_marker(fps_cell_field(cell))) {
        (request->type == FPS_COLUMN_DATE ? decode_date : decode_amount)(request, cell, value,
                                                                         error);
    }
}

static void decode_numbers(fps_column_batch *batch, size_t column)
{
    const struct fps_column_request *request = &batch->requests[column];
    union fps_column_cell *cells = fps_column_batch_column(batch, column);
    bool is_plain = request->type == FPS_COLUMN_NUMBER && *request->notation.unit == '\0';
    bool has_points = (request->notation.decimal & FPS_DECIMAL_COMMA) == 0;
    bool has_code = false, has_fraction = false;
    for (size_t row = 0; row < batch->count; row++) {
        struct fps_field field = fps_record_field(&batch->records[row], request->position);
        bool is_fast =
            is_plain && (batch->missing == NULL || !fps_field_among(field, batch->missing));
        uint32_t whole = 0;
        double *value = &cells[row].number;
        if (is_fast && fps_field_digits(field, &whole)) {
            *value = whole;
            has_code |= (*field.text == '0') & (field.size > 1);
            continue;
        }
        if (!is_fast || !has_points || !fps_field_real(field, '.', value) || !isfinite(*value))
            decode_other(request, fps_column_batch_cell(batch, column, row), value,
                         &batch->errors[row]);
        has_fraction = has_fraction || *value > floor(*value);
        has_code |= !has_fraction && !isnan(*value) && fps_field_is_code(field);
    }
    batch->traits[column] = (uint8_t)(has_code * FPS_HAS_CODE | has_fraction * FPS_HAS_FRACTION);
}

static void decode_texts(fps_column_batch *batch, size_t column)
{
    const struct fps_column_request *request = &batch->requests[column];
    union fps_column_cell *cells = fps_column_batch_column(batch, column);
    size_t max = request->type == FPS_COLUMN_WORD ? FPS_MAX_ID_BYTES : SIZE_MAX;
    for (size_t row = 0; row < batch->count; row++) {
        struct fps_field field = fps_record_field(&batch->records[row], request->position);
        if (batch->missing != NULL && fps_field_among(field, batch->missing))
            field.size = 0;
        if (request->has_markers && field.size > 0 && !g_ascii_isdigit(*field.text) &&
            (fps_field_is_missing_marker(field) || fps_field_equal(field, fps_text_field("-")))) {
            field.size = 0;
            if (request->is_required && batch->errors[row] == NULL)
                fps_cell_set_error(
                    fps_column_batch_cell(batch, column, row),
                    "marks a missing id; to leave such records out, set input.on_error to \"skip\"",
                    &batch->errors[row]);
        }
        cells[row].text = field;
        if ((field.size > max || (field.size == 0 && request->is_required)) &&
            batch->errors[row] == NULL)
            fps_cell_id(fps_column_batch_cell(batch, column, row), &field, &batch->errors[row]);
    }
}

void fps_column_batch_decode(fps_column_batch *batch)
{
    struct fps_field *fields = (void *)batch->fields->data;
    for (size_t row = 0; row < batch->count; fields += batch->records[row++].count)
        batch->records[row].fields = fields;
    for (size_t column = 0; column < batch->width; column++) {
        enum fps_column_type type = batch->requests[column].type;
        (type == FPS_COLUMN_NUMBER || type == FPS_COLUMN_DATE ? decode_numbers
                                                              : decode_texts)(batch, column);
    }
}
