/* The squared correlations of all pairs of features add up to the mean of (x·y)² over pairs of
 * standardized records, which a small sample estimates well. */
#include "apps/learn/solvers/correlation.h"

#include "apps/learn/vectors.h"
#include "apps/lib/blas.h"

#include <math.h>

enum {
    MAX_RECORDS = 128
};

/* Writes the standardized sample to `transposed`, a row for each column. Returns how many columns
 * are not constant. */
static size_t standardize(const struct fps_examples *sample, size_t records, float *transposed)
{
    g_autofree float *row = g_new(float, (size_t)sample->columns + 1);
    size_t varying = 0;
    for (size_t r = 0; r < records; r++) {
        fps_dense_values(sample, r * sample->columns, sample->columns, row);
        for (size_t c = 0; c < sample->columns; c++)
            transposed[c * records + r] = row[c];
    }
    for (float *column = transposed; column < transposed + sample->columns * records;
         column += records) {
        double mean = 0, squares = 0;
        for (size_t r = 0; r < records; r++)
            mean += column[r] / (double)records;
        for (size_t r = 0; r < records; r++)
            squares += (column[r] - mean) * (column[r] - mean);
        bool varies = squares > 0x1p-40 * mean * mean && isfinite(squares);
        double factor = varies ? sqrt((double)records / squares) : 0;
        for (size_t r = 0; r < records; r++)
            column[r] = (float)((column[r] - mean) * factor);
        varying += varies;
    }
    return varying;
}

/* Centring biases each product down by a fraction of the squared norm, which is added back. */
static double mean_square(const float *products, size_t records)
{
    double norm = 0, sum = 0;
    for (size_t r = 0; r < records; r++)
        norm += products[r * records + r] / (double)records;
    for (size_t r = 0; r < records; r++)
        for (size_t s = 0; s < r; s++)
            sum += pow(products[r * records + s] + norm / (double)(records - 1), 2);
    return 2 * sum / (double)(records * (records - 1));
}

double fps_correlation(const struct fps_examples *sample, uint64_t block)
{
    size_t records = MIN(sample->records, MAX_RECORDS);
    if (sample->starts != NULL || records < 3)
        return 0;
    fps_aligned float *transposed = fps_aligned_floats(sample->columns * records);
    double varying = (double)standardize(sample, records, transposed), total = 0;
    for (size_t first = 0; first < sample->columns; first += block) {
        fps_aligned float *products = fps_aligned_floats(records * records);
        fps_blas_add_gram_floats(transposed + first * records, MIN(block, sample->columns - first),
                                 (struct fps_row_panel){records, 0, records}, products);
        total += mean_square(products, records);
    }
    return fmax(total / fmax(varying, 1) - 1, 0);
}
