#include "common/input/text/cell.h"

#include <math.h>

void fps_cell_set_error(struct fps_cell cell, const char *cause, GError **error)
{
    const struct fps_record *record = cell.record;
    if (fps_cell_is_empty(cell)) {
        fps_set_error(error, FPS_INVALID, "\"%s\" has no %s (column %zu)",
                      fps_record_excerpt(record).text, cell.role, cell.column + 1);
    } else {
        fps_set_error(error, FPS_INVALID, "\"%s\" %s (column %zu, %s)",
                      fps_field_excerpt(fps_cell_field(cell)).text, cause, cell.column + 1,
                      cell.role);
    }
}

bool fps_cell_amount(struct fps_cell cell, const struct fps_amount *amount,
                     enum fps_decimal_mark decimal, double *value, GError **error)
{
    *value = fps_amount_value(amount, decimal);
    return isfinite(*value) ||
           fps_cell_fail(cell,
                         isnan(*value) ? "could have a decimal mark or a thousands separator; set "
                                         "input.decimal to \"point\" or \"comma\""
                                       : "is too large",
                         error);
}

bool fps_cell_real(struct fps_cell cell, const struct fps_layout *layout, double *value,
                   GError **error)
{
    struct fps_amount amount;
    if (fps_cell_is_empty(cell) || !fps_amount_parse(fps_cell_field(cell), &amount) ||
        *amount.unit != '\0')
        return fps_cell_fail(cell, "is not a number", error);
    return fps_cell_amount(cell, &amount, layout->decimal, value, error);
}
