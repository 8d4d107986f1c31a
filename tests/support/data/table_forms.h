/* Writes one table in each of the forms that the reader takes. */
#pragma once

#include "tests/support/support.h"

enum table_form {
    FORM_COMMAS,
    FORM_TABS,
    FORM_JSON_LINES,
    FORM_SEMICOLONS,
    FORM_BARS,
    TABLE_FORMS,
};

/* Writes a scratch file with the form's extension after `stem`, and returns its path. `table` has a
 * header, tabs between its cells, and no quotes. Column i of the file is column order[i] of the
 * table, or column i if `order` is NULL. In JSON Lines an empty cell is null. */
const char *table_form_write(const char *stem, const char *table, enum table_form form,
                             const unsigned *order);
