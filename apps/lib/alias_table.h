/* Weighted random sampling: draws an index in constant time, by Walker's alias method. */
#pragma once

#include "common/base/random.h"

#include <glib.h>

typedef struct fps_alias_table {
    size_t count;
    struct fps_alias_entry {
        float keep; /* the chance of this index rather than its alias */
        uint32_t alias;
    } entries[];
} fps_alias_table;

/* Weights are not negative, and not all zero. Free the result with g_free. */
fps_alias_table *fps_alias_table_new(const double *weights, size_t count);

/* Index i has weight (i + 1)^-exponent. */
fps_alias_table *fps_alias_table_new_zipf(size_t count, double exponent);

static inline uint32_t fps_alias_table_draw(const fps_alias_table *alias_table,
                                            struct fps_random *random)
{
    uint32_t index = (uint32_t)fps_random_below(random, alias_table->count);
    return fps_random_real(random) < alias_table->entries[index].keep
               ? index
               : alias_table->entries[index].alias;
}
