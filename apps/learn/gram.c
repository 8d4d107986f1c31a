/* A unit's columns are in ascending order of feature, so the columns of one block are adjacent. */
#include "apps/learn/gram.h"

#include "apps/learn/vectors.h"
#include "apps/lib/aligned.h"
#include "apps/lib/blas.h"
#include "common/base/yield.h"

#include <math.h>

enum {
    PANEL_RECORDS = 1024,
    STRIP_ROWS = 512,
    SPARSE_STRIP_ROWS = 32,
    PAGE_BYTES = 4096,
};

static uint64_t triangle(uint64_t side)
{
    return side * (side + 1) / 2;
}

static uint64_t first_cell(struct fps_gram gram, uint64_t block)
{
    return gram.width + block * triangle(gram.block);
}

uint64_t fps_gram_cells(struct fps_gram gram)
{
    uint64_t last = fps_gram_blocks(gram) - 1;
    return first_cell(gram, last) + triangle(fps_gram_block_size(gram, last));
}

/* The columns of a unit that fall in one block. Their products are computed a strip of rows at a
 * time. */
typedef struct block_product {
    const struct fps_examples *examples;
    size_t first, side;
    bool is_single;
    void *strip, *panel;     /* of floats or doubles; the panel holds dense records */
    uint32_t *begins, *next; /* by sparse record: its first entry in the block, and in the strip */
} block_product;

static void clear_block_product(block_product *s)
{
    fps_aligned_free(s->strip);
    fps_aligned_free(s->panel);
    g_free(s->begins);
    g_free(s->next);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(block_product, clear_block_product)

static void fill_panel(const block_product *s, size_t first, size_t count)
{
    g_autofree float *row = g_new(float, s->side);
    for (size_t r = 0; r < count; r++) {
        fps_dense_values(s->examples, (first + r) * s->examples->columns + s->first, s->side,
                         s->is_single ? (float *)s->panel + r * s->side : row);
        for (size_t c = 0; !s->is_single && c < s->side; c++)
            ((double *)s->panel)[r * s->side + c] = row[c];
    }
}

static void multiply_dense(const block_product *s, struct fps_row_panel strip)
{
    size_t records = s->examples->records;
    for (size_t first = 0; first < records; first += PANEL_RECORDS) {
        size_t count = MIN(PANEL_RECORDS, records - first);
        if (strip.top == 0 || records > PANEL_RECORDS)
            fill_panel(s, first, count);
        if (s->is_single)
            fps_blas_add_gram_floats(s->panel, count, strip, s->strip);
        else
            fps_blas_add_gram_doubles(s->panel, count, strip, s->strip);
    }
}

static void multiply_sparse(const block_product *s, struct fps_row_panel strip)
{
    const struct fps_examples *e = s->examples;
    for (size_t r = 0; r < e->records; r++) {
        size_t at = s->next[r];
        if (strip.top == 0)
            s->begins[r] = s->next[r];
        for (; at < e->starts[r + 1] && e->indices[at] - s->first < strip.end; at++) {
            double *row = (double *)s->strip + (e->indices[at] - s->first - strip.top) * strip.end;
            double value = fps_entry_value(e->values, at);
            for (size_t i = s->begins[r]; i <= at; i++)
                row[e->indices[i] - s->first] += value * fps_entry_value(e->values, i);
        }
        s->next[r] = (uint32_t)at;
    }
}

static bool add_block(struct fps_gram gram, const block_product *s, struct fps_sums sums,
                      GError **error)
{
    const uint32_t *features = s->examples->features + s->first;
    uint64_t block = features[0] / gram.block, start = block * gram.block;
    size_t height = s->next != NULL ? SPARSE_STRIP_ROWS : STRIP_ROWS;
    g_autofree double *terms = g_new0(double, gram.block);
    for (size_t top = 0; top < s->side; top += height) {
        fps_yield();
        struct fps_row_panel strip = {s->side, top, MIN(top + height, s->side)};
        memset(s->strip, 0,
               (strip.end - top) * strip.end * (s->is_single ? sizeof(float) : sizeof(double)));
        (s->next != NULL ? multiply_sparse : multiply_dense)(s, strip);
        for (size_t i = top; i < strip.end; i++) {
            for (size_t j = 0, cell = (i - top) * strip.end; j <= i; j++, cell++)
                terms[features[j] - start] =
                    s->is_single ? ((float *)s->strip)[cell] : ((double *)s->strip)[cell];
            if (!fps_sums_add(sums, first_cell(gram, block) + triangle(features[i] - start), terms,
                              features[i] - start + 1, error))
                return false;
        }
    }
    return true;
}

static block_product new_block_product(struct fps_gram gram, const struct fps_examples *e)
{
    bool sparse = e->starts != NULL;
    block_product s = {e, .is_single = !sparse && gram.width > FPS_MAX_DOUBLE_GRAM};
    size_t side = MIN(gram.block, e->columns) + 1,
           row_bytes = side * (s.is_single ? sizeof(float) : sizeof(double));
    s.strip = fps_aligned_alloc(MIN(sparse ? SPARSE_STRIP_ROWS : STRIP_ROWS, side), row_bytes);
    if (sparse) {
        s.begins = g_new(uint32_t, e->records);
        s.next = g_memdup2(e->starts, (e->records + 1) * sizeof *s.next);
    } else {
        s.panel = fps_aligned_alloc(MIN(PANEL_RECORDS, e->records) + 1, row_bytes);
    }
    return s;
}

double fps_gram_scratch_bytes(struct fps_gram gram, const struct fps_unit_shape *unit,
                              double threads)
{
    double side = fmin((double)gram.block, unit->columns) + 1;
    size_t cell_bytes = gram.width > FPS_MAX_DOUBLE_GRAM ? sizeof(float) : sizeof(double);
    double dense_rows = fmin(STRIP_ROWS, side) + fmin(PANEL_RECORDS, unit->records) + 1;
    double thread_bytes = fmax(unit->may_be_dense ? dense_rows * side * (double)cell_bytes : 0,
                               SPARSE_STRIP_ROWS * side * sizeof(double)) +
                          (unit->records + (double)gram.block + 4 * unit->columns) * sizeof(double);
    return threads * thread_bytes + fmax(fps_blas_bytes(unit->may_be_dense ? threads : 0,
                                                        fmin(side, STRIP_ROWS), cell_bytes),
                                         fps_blas_bytes(1, (double)gram.block, sizeof(double)));
}

double fps_gram_unpacked_bytes(struct fps_gram gram)
{
    double row_bytes = (double)gram.block * sizeof(double);
    return (double)gram.width * fmin(row_bytes, row_bytes / 2 + PAGE_BYTES);
}

static bool ascends(const uint32_t *numbers, size_t count, uint64_t limit)
{
    for (size_t i = 0; i < count; i++)
        if (numbers[i] >= limit || (i > 0 && numbers[i] <= numbers[i - 1]))
            return false;
    return true;
}

static bool is_in_order(struct fps_gram gram, const struct fps_examples *e)
{
    for (size_t r = 0; e->starts != NULL && r < e->records; r++)
        if (!ascends(e->indices + e->starts[r], e->starts[r + 1] - e->starts[r], e->columns))
            return false;
    return ascends(e->features, e->columns, gram.width);
}

bool fps_gram_add(struct fps_gram gram, const struct fps_examples *examples, struct fps_sums sums,
                  GError **error)
{
    if (!is_in_order(gram, examples))
        return fps_fail(error, FPS_INVALID, "the unit's features are out of order");
    const uint32_t *features = examples->features;
    g_auto(block_product) s = new_block_product(gram, examples);
    for (; s.first < examples->columns; s.first += s.side) {
        for (s.side = 1; s.first + s.side < examples->columns &&
                         features[s.first + s.side] / gram.block == features[s.first] / gram.block;)
            s.side++;
        if (!add_block(gram, &s, sums, error))
            return false;
    }
    return fps_sums_add_powers(sums, examples, (const int[]){1}, 1, error);
}

void fps_gram_unpack(struct fps_gram gram, const double *cells, uint64_t block, double records,
                     double *matrix)
{
    size_t side = fps_gram_block_size(gram, block);
    const double *sums = cells + block * gram.block, *product = cells + first_cell(gram, block);
    for (size_t i = 0; i < side; i++) {
        double mean = records > 0 ? sums[i] / records : 0;
        for (size_t j = 0; j <= i; j++)
            matrix[i * side + j] = *product++ - mean * sums[j];
    }
}
