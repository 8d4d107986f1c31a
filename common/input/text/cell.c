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

bool fps_cell_real(struct fps_cell cell, const struct fps_layout *layout, double *value,
                   GError **error)
{
    static const char unclear[] = "could have a decimal mark or a thousands separator; write "
                                  "numbers with decimal points and no separators";
    struct fps_field field = fps_cell_field(cell);
    if (fps_cell_is_empty(cell))
        return fps_cell_fail(cell, "is empty", error);
    if (fps_field_real(field, '.', value)) {
        if (layout->decimal_comma && fps_field_may_be_grouped(field, '.'))
            return fps_cell_fail(cell, unclear, error);
    } else if (fps_field_real(field, ',', value)) {
        if (!layout->decimal_comma && fps_field_may_be_grouped(field, ','))
            return fps_cell_fail(cell, unclear, error);
    } else {
        return fps_cell_fail(cell, "is not a number", error);
    }
    return isfinite(*value) || fps_cell_fail(cell, "is too large", error);
}
