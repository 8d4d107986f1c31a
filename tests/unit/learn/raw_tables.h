/* Tables whose columns have large offsets and unlike scales, and a reference solver for them in
 * long doubles. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    RAW_RECORDS = 300,
    RAW_COLUMNS = 4,
};

struct raw_column {
    double offset, spread;
    double share; /* of the values that are not zero */
};

struct raw_table {
    double x[RAW_RECORDS][RAW_COLUMNS];
    double y[RAW_RECORDS]; /* 0 or 1, or a number; it depends on every column */
};

/* A `label` with no spread makes classes. */
void raw_table_draw(struct raw_table *table, const struct raw_column columns[RAW_COLUMNS],
                    struct raw_column label, uint64_t seed);

/* Writes a CSV file whose columns are c1, c2 and so on, in the order of `order`, and then label.
 * With a `separator` of ':' it writes LIBSVM. Returns the path. */
const char *raw_table_write(const struct raw_table *table, const char *name, char separator,
                            const unsigned order[RAW_COLUMNS]);

struct raw_problem {
    const struct raw_table *table;
    bool is_logistic, intercept;
    double l2, l1;
};

/* `weights` ends with the intercept. */
long double raw_output(const struct raw_table *table, const long double *weights, unsigned record);
double raw_objective(const struct raw_problem *problem, const long double *weights);
double raw_optimum(const struct raw_problem *problem);
