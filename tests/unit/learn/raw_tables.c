#include "tests/unit/learn/raw_tables.h"

#include "common/base/random.h"
#include "tests/support/support.h"

#include <math.h>
#include <string.h>

enum {
    WEIGHTS = RAW_COLUMNS + 1,
    ROWS = RAW_RECORDS + RAW_COLUMNS,
    STEPS = 60,
};

void raw_table_draw(struct raw_table *table, const struct raw_column columns[RAW_COLUMNS],
                    struct raw_column label, uint64_t seed)
{
    struct fps_random random = fps_random_stream(seed, 0, 0);
    for (unsigned r = 0; r < RAW_RECORDS; r++) {
        double score = fps_random_normal(&random);
        for (unsigned c = 0; c < RAW_COLUMNS; c++) {
            double z = fps_random_real(&random) < columns[c].share ? fps_random_normal(&random) : 0;
            table->x[r][c] = columns[c].offset + columns[c].spread * z;
            score += c % 2 == 0 ? z : -z;
        }
        table->y[r] = label.spread > 0 ? label.offset + label.spread * score : score > 0;
    }
}

static void append_libsvm(GString *text, const struct raw_table *table, unsigned r)
{
    g_string_append_printf(text, "%.17g", table->y[r]);
    for (unsigned c = 0; c < RAW_COLUMNS; c++)
        if (table->x[r][c] != 0)
            g_string_append_printf(text, " %u:%.17g", c + 1, table->x[r][c]);
    g_string_append_c(text, '\n');
}

const char *raw_table_write(const struct raw_table *table, const char *name, char separator,
                            const unsigned order[RAW_COLUMNS])
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (unsigned c = 0; separator != ':' && c < RAW_COLUMNS; c++)
        g_string_append_printf(text, "c%u%c%s", order[c] + 1, separator,
                               c + 1 == RAW_COLUMNS ? "label\n" : "");
    for (unsigned r = 0; separator == ':' && r < RAW_RECORDS; r++)
        append_libsvm(text, table, r);
    for (unsigned r = 0; separator != ':' && r < RAW_RECORDS; r++) {
        for (unsigned c = 0; c < RAW_COLUMNS; c++)
            g_string_append_printf(text, "%.17g%c", table->x[r][order[c]], separator);
        g_string_append_printf(text, "%.17g\n", table->y[r]);
    }
    return test_write(test_format("%s.%s", name, separator == ':' ? "svm" : "csv"), text->str);
}

long double raw_output(const struct raw_table *table, const long double *weights, unsigned record)
{
    long double output = weights[RAW_COLUMNS];
    for (unsigned c = 0; c < RAW_COLUMNS; c++)
        output += weights[c] * table->x[record][c];
    return output;
}

double raw_objective(const struct raw_problem *problem, const long double *weights)
{
    long double sum = 0;
    for (unsigned r = 0; r < RAW_RECORDS; r++) {
        long double output = raw_output(problem->table, weights, r), y = problem->table->y[r];
        sum += problem->is_logistic ? log1pl(expl((1 - 2 * y) * output))
                                    : (output - y) * (output - y) / 2;
    }
    for (unsigned c = 0; c < RAW_COLUMNS; c++)
        sum += problem->l2 / 2 * weights[c] * weights[c] + problem->l1 * fabsl(weights[c]);
    return (double)sum;
}

/* Least squares by modified Gram-Schmidt. The column `count` is the target. */
static void solve(long double columns[WEIGHTS + 1][ROWS], unsigned count, long double *weights)
{
    long double upper[WEIGHTS][WEIGHTS + 1] = {{0}};
    for (unsigned i = 0; i < count; i++) {
        for (unsigned j = i; j <= count; j++) {
            for (unsigned r = 0; r < ROWS; r++)
                upper[i][j] += columns[i][r] * columns[j][r];
            for (unsigned r = 0; j > i && r < ROWS; r++)
                columns[j][r] -= upper[i][j] / upper[i][i] * columns[i][r];
        }
    }
    for (unsigned i = count; i-- > 0;) {
        weights[i] = upper[i][count] / upper[i][i];
        for (unsigned j = i + 1; j < count; j++)
            weights[i] -= upper[i][j] / upper[i][i] * weights[j];
    }
}

/* A step of iteratively reweighted least squares. */
static void step(const struct raw_problem *problem, bool with_l1, long double *weights)
{
    long double columns[WEIGHTS + 1][ROWS] = {{0}};
    unsigned count = RAW_COLUMNS + problem->intercept;
    for (unsigned r = 0; r < RAW_RECORDS; r++) {
        long double output = raw_output(problem->table, weights, r);
        long double fitted = problem->is_logistic ? 1 / (1 + expl(-output)) : output;
        long double root = problem->is_logistic ? sqrtl(fitted * (1 - fitted)) : 1;
        for (unsigned c = 0; c < count; c++)
            columns[c][r] = root * (c < RAW_COLUMNS ? problem->table->x[r][c] : 1);
        columns[count][r] = root * output - (fitted - problem->table->y[r]) / root;
    }
    for (unsigned c = 0; c < RAW_COLUMNS; c++)
        columns[c][RAW_RECORDS + c] =
            sqrtl(problem->l2 + (with_l1 ? problem->l1 / fmaxl(fabsl(weights[c]), 1e-40L) : 0));
    solve(columns, count, weights);
}

double raw_optimum(const struct raw_problem *problem)
{
    long double weights[WEIGHTS] = {0};
    for (unsigned i = 0; i < STEPS; i++)
        step(problem, i > 0, weights);
    return raw_objective(problem, weights);
}
