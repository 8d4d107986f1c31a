/* Parses a record's cells as ids and numbers. An error marks a bad record, and quotes the cell and
 * its column. */
#pragma once

#include "common/input/ids/ids.h"
#include "common/input/text/layout.h"

/* A column of a record, and what it is called in messages. */
struct fps_cell {
    const struct fps_record *record;
    size_t column;
    const char *role;
    char *const *missing; /* input.missing: the texts that count as empty */
};

static inline struct fps_field fps_cell_field(struct fps_cell cell)
{
    return fps_record_field(cell.record, cell.column);
}

static inline bool fps_cell_is_empty(struct fps_cell cell)
{
    struct fps_field field = fps_cell_field(cell);
    return field.size == 0 || (cell.missing != NULL && fps_field_among(field, cell.missing));
}

/* Fails with `"TOKEN" CAUSE (column N, ROLE)`, or says that the cell is empty. */
void fps_cell_set_error(struct fps_cell cell, const char *cause, GError **error)
    __attribute__((cold));
#define fps_cell_fail(...) (fps_cell_set_error(__VA_ARGS__), fps_false())

static inline bool fps_cell_id(struct fps_cell cell, struct fps_field *id, GError **error)
{
    *id = fps_cell_field(cell);
    return (!fps_cell_is_empty(cell) && id->size <= FPS_MAX_ID_BYTES) ||
           fps_cell_fail(cell, "is over the " G_STRINGIFY(FPS_MAX_ID_BYTES) " bytes of an id",
                         error);
}

/* The finite value of the cell's amount. An ambiguous one, like 1,234, is decided by `decimal` or
 * refused. */
bool fps_cell_amount(struct fps_cell cell, const struct fps_amount *amount,
                     enum fps_decimal_mark decimal, double *value, GError **error);

/* Parses a finite number that has no unit. */
bool fps_cell_real(struct fps_cell cell, const struct fps_layout *layout, double *value,
                   GError **error);
