/* pca: principal component analysis.
 *
 * The exact method sums the Gram matrix and takes its eigenvectors. The randomized one, after
 * Halko, Martinsson and Tropp, is subspace iteration: each pass multiplies a few more vectors than
 * are wanted by the covariance, and the last takes the best directions in their span. The cells
 * have a row for each feature, and then a row of offsets. */
#include "apps/learn/gram.h"
#include "apps/learn/pipeline/operators/operator.h"
#include "apps/learn/vectors.h"
#include "apps/lib/blas.h"

#include <math.h>

enum {
    OVERSAMPLING = 10,
    PANEL_RECORDS = 256,
};

static bool is_exact(const fps_node *node)
{
    return node->params.method == FPS_PCA_EXACT;
}

static struct fps_gram gram_of(const fps_node *node)
{
    return (struct fps_gram){node->cells.rows - 1, node->cells.rows - 1};
}

static bool bind(fps_node *node, GError **error)
{
    uint64_t inputs = node->type.width, wanted = node->params.components;
    uint64_t vectors = is_exact(node) ? wanted : MIN(wanted + OVERSAMPLING, inputs);
    node->cells = (struct fps_table){.type = FPS_F32, .rows = inputs + 1, .width = vectors};
    node->passes = is_exact(node) ? 1 : node->params.passes;
    node->sums = is_exact(node) ? fps_gram_cells(gram_of(node)) : inputs * (vectors + 1);
    node->max_sum = 2 * MAX(node->type.norm, 1);
    node->has_wide_sums = is_exact(node) && fps_pca_needs_wide_sums(&node->type);
    node->type = (struct fps_record_type){
        FPS_RECORD_VECTORS, wanted,
        .norm = 2 * (node->params.whiten ? (double)wanted : node->type.norm)};
    return wanted <= inputs || fps_fail(error, FPS_INVALID,
                                        "components is %" G_GUINT64_FORMAT
                                        ", but its input has only %" G_GUINT64_FORMAT " features",
                                        wanted, inputs);
}

static GBytes *draw_vectors(struct fps_stats_pass *pass, G_GNUC_UNUSED GError **error)
{
    const struct fps_table *shape = &pass->node->cells;
    float *cells = g_malloc0(fps_table_bytes(shape));
    if (!is_exact(pass->node))
        fps_random_normals(&pass->random, 0.5 / sqrt((double)shape->rows), cells,
                           (shape->rows - 1) * shape->width);
    return g_bytes_new_take(cells, fps_table_bytes(shape));
}

/* `vectors` and `products` have a row for each of the unit's columns. The last column of `vectors`
 * is zero, and that of `products` gets the sums of the values. */
struct power_iteration {
    const struct fps_examples *input;
    size_t width;
    float *vectors, *products;
};

FPS_KERNEL(multiply_sparse, (const struct power_iteration *iteration, float *projections),
           (iteration, projections))
{
    const struct fps_examples *e = iteration->input;
    size_t width = iteration->width;
    for (size_t r = 0; r < e->records; r++) {
        memset(projections, 0, width * sizeof *projections);
        for (size_t i = e->starts[r]; i < e->starts[r + 1]; i++)
            fps_add_floats(projections, fps_entry_value(e->values, i),
                           iteration->vectors + e->indices[i] * width, width);
        projections[width - 1] = 1;
        for (size_t i = e->starts[r]; i < e->starts[r + 1]; i++)
            fps_add_floats(iteration->products + e->indices[i] * width,
                           fps_entry_value(e->values, i), projections, width);
    }
}

static void multiply_dense(const struct power_iteration *iteration, float *projections)
{
    const struct fps_blas *blas = fps_blas_load(NULL);
    const struct fps_examples *e = iteration->input;
    fps_aligned float *panel = fps_aligned_floats((size_t)PANEL_RECORDS * e->columns);
    for (size_t first = 0; first < e->records; first += PANEL_RECORDS) {
        size_t count = MIN(PANEL_RECORDS, e->records - first);
        fps_dense_values(e, first * e->columns, count * e->columns, panel);
        fps_blas_multiply_floats(
            blas, (struct fps_product){count, iteration->width, e->columns, .alpha = 1}, panel,
            iteration->vectors, projections);
        for (size_t r = 1; r <= count; r++)
            projections[r * iteration->width - 1] = 1;
        fps_blas_multiply_floats(blas,
                                 (struct fps_product){e->columns, iteration->width, count,
                                                      .transpose_a = true, .alpha = 1, .beta = 1},
                                 panel, projections, iteration->products);
    }
}

static bool add_products(struct fps_fit_context *fitting, GError **error)
{
    const struct fps_examples *e = fitting->input;
    size_t width = fitting->node->cells.width + 1;
    fps_aligned float *vectors = fps_aligned_floats(e->columns * width);
    fps_aligned float *products = fps_aligned_floats(e->columns * width);
    fps_aligned float *projections = fps_aligned_floats(PANEL_RECORDS * width);
    for (size_t c = 0; c < e->columns; c++)
        if (e->features[c] != FPS_NO_FEATURE)
            memcpy(vectors + c * width,
                   (const float *)fitting->cells + e->features[c] * (width - 1),
                   (width - 1) * sizeof *vectors);
    (e->starts != NULL ? multiply_sparse : multiply_dense)(
        &(struct power_iteration){e, width, vectors, products}, projections);
    g_autofree double *terms = g_new(double, width);
    for (size_t c = 0; c < e->columns; c++) {
        for (size_t k = 0; k < width; k++)
            terms[k] = products[c * width + k];
        if (e->features[c] != FPS_NO_FEATURE &&
            !fps_sums_add(fitting->sums, e->features[c] * width, terms, width, error))
            return false;
    }
    return true;
}

static bool add(struct fps_fit_context *fitting, GError **error)
{
    return is_exact(fitting->node)
               ? fps_gram_add(gram_of(fitting->node), fitting->input, fitting->sums, error)
               : add_products(fitting, error);
}

/* `directions` has an eigenvector in each row, and `eigenvalues` their sums of squares. The
 * features' sums are `stride` apart in `sums`. Each direction is signed so that its largest
 * component is positive. */
static void set_cells(const struct fps_fit_context *fitting, const double *directions,
                      const double *eigenvalues, const double *sums, size_t stride)
{
    const fps_node *node = fitting->node;
    size_t inputs = node->cells.rows - 1, width = node->cells.width;
    float *cells = memset(fitting->next_cells, 0, fps_table_bytes(&node->cells));
    double noise = is_exact(node) && inputs <= FPS_MAX_DOUBLE_GRAM ? 0x1p-42 : 0x1p-24;
    for (size_t k = 0; k < node->params.components; k++) {
        const double *direction = directions + k * inputs;
        double largest = 0, offset = 0, variance = eigenvalues[k] / MAX(fitting->records - 1, 1);
        for (size_t i = 0; i < inputs; i++)
            largest = fabs(direction[i]) > fabs(largest) ? direction[i] : largest;
        double factor = largest < 0 ? -1 : 1;
        if (node->params.whiten)
            factor *= eigenvalues[k] > noise * eigenvalues[0] && variance > 0x1p-200
                          ? 1 / sqrt(variance)
                          : 0;
        for (size_t i = 0; i < inputs; i++) {
            cells[i * width + k] = (float)(factor * direction[i]);
            offset -= cells[i * width + k] * sums[i * stride] / fitting->records;
        }
        cells[inputs * width + k] = (float)offset;
    }
}

static bool solve_exactly(const struct fps_fit_context *fitting, GError **error)
{
    size_t inputs = fitting->node->cells.rows - 1, wanted = fitting->node->params.components;
    fps_aligned double *matrix = fps_aligned_doubles(inputs * inputs);
    fps_aligned double *directions = fps_aligned_doubles(wanted * inputs);
    g_autofree double *eigenvalues = g_new(double, wanted);
    fps_gram_unpack(gram_of(fitting->node), fitting->totals, 0, fitting->records, matrix);
    if (!fps_blas_eigenvectors(matrix, inputs, wanted, eigenvalues, directions, error))
        return false;
    set_cells(fitting, directions, eigenvalues, fitting->totals, 1);
    return true;
}

/* Sets `basis` to the last pass's vectors, one in each row, and `images` to their products with the
 * covariance. */
static void unpack_products(const struct fps_fit_context *fitting, double *basis, double *images)
{
    size_t inputs = fitting->node->cells.rows - 1, width = fitting->node->cells.width;
    const float *cells = fitting->cells;
    const double *totals = fitting->totals;
    g_autofree double *means = g_new0(double, width);
    for (size_t i = 0; i < inputs; i++)
        for (size_t k = 0; k < width; k++)
            means[k] += totals[i * (width + 1) + width] * cells[i * width + k] / fitting->records;
    for (size_t i = 0; i < inputs; i++) {
        for (size_t k = 0; k < width; k++) {
            basis[k * inputs + i] = cells[i * width + k];
            images[k * inputs + i] =
                totals[i * (width + 1) + k] - totals[i * (width + 1) + width] * means[k];
        }
    }
}

static bool rayleigh_ritz(const struct fps_fit_context *fitting, const double *basis,
                          double *images, GError **error)
{
    const struct fps_blas *blas = fps_blas_load(NULL);
    size_t inputs = fitting->node->cells.rows - 1, width = fitting->node->cells.width,
           wanted = fitting->node->params.components;
    fps_aligned double *small = fps_aligned_doubles(width * width);
    fps_aligned double *eigenvectors = fps_aligned_doubles(wanted * width);
    g_autofree double *eigenvalues = g_new(double, wanted);
    fps_blas_multiply_doubles(
        blas, (struct fps_product){width, width, inputs, .transpose_b = true, .alpha = 1}, basis,
        images, small);
    if (!fps_blas_eigenvectors(small, width, wanted, eigenvalues, eigenvectors, error))
        return false;
    fps_blas_multiply_doubles(blas, (struct fps_product){wanted, inputs, width, .alpha = 1},
                              eigenvectors, basis, images);
    set_cells(fitting, images, eigenvalues, fitting->totals + width, width + 1);
    return true;
}

static bool solve(const struct fps_fit_context *fitting, GError **error)
{
    const fps_node *node = fitting->node;
    if (is_exact(node))
        return solve_exactly(fitting, error);
    size_t inputs = node->cells.rows - 1, width = node->cells.width;
    fps_aligned double *basis = fps_aligned_doubles(width * inputs);
    fps_aligned double *images = fps_aligned_doubles(width * inputs);
    unpack_products(fitting, basis, images);
    if (fitting->pass + 1 >= node->passes)
        return rayleigh_ritz(fitting, basis, images, error);
    fps_blas_orthonormalize(images, width, inputs);
    float *cells = memset(fitting->next_cells, 0, fps_table_bytes(&node->cells));
    for (size_t i = 0; i < inputs; i++)
        for (size_t k = 0; k < width; k++)
            cells[i * width + k] = (float)images[k * inputs + i];
    return true;
}

/* The threads' buffers may still be on the heap when the larger ones of `solve` are mapped.
 * OpenBLAS packs a long basis in parts. */
static double fitting_bytes(const fps_node *node, const struct fps_unit_shape *input,
                            double threads)
{
    double inputs = (double)node->cells.rows, width = (double)node->cells.width + 1;
    if (is_exact(node))
        return fps_gram_scratch_bytes(gram_of(node), input, threads) +
               fps_gram_unpacked_bytes(gram_of(node)) + 2 * inputs * width * sizeof(double);
    double panel_cells = input->may_be_dense ? PANEL_RECORDS * input->columns : 0;
    return threads * ((2 * input->columns + PANEL_RECORDS) * width + panel_cells) * sizeof(float) +
           2 * (inputs + width) * width * sizeof(double) +
           fmin(fps_blas_bytes(1, inputs, sizeof(double)), inputs * width * sizeof(double) / 4);
}

static void apply(struct fps_fitted_node fitted, const fps_batch *in, fps_batch *out)
{
    fps_batch_project(fitted, in, fitted.node->type.width, out);
}

const struct fps_operator fps_op_pca = {
    "pca",
    FPS_TAKES_NUMBERS,
    FPS_RECORD_VECTORS,
    (const struct fps_setting[]){
        FPS_SETTING(fps_operator_params, method, option, .default_json = "\"auto\"",
                    .choices = FPS_WORDS("auto", "exact", "randomized"),
                    .help = "how they are found; whichever is predicted to be faster by default"),
        FPS_OP_SETTING,
        FPS_COUNT(fps_operator_params, components, 50, 1, 65536, "how many directions to keep"),
        FPS_FLAG(fps_operator_params, whiten, false, "give each a variance of 1"),
        FPS_SETTING(fps_operator_params, passes, count, .default_json = "8", .min = 2, .max = 100,
                    .when = "auto randomized", .help = "of the randomized method"),
        FPS_SETTING(fps_operator_params, seed, count, .default_json = "0", .max = 0x1p53,
                    .when = "auto randomized",
                    .help = "tells its random choices from those of a like step"),
        {0}},
    .depends_on_batch = true,
    .bind = bind,
    .collect_stats = draw_vectors,
    .add = add,
    .solve = solve,
    .fitting_bytes = fitting_bytes,
    .apply = apply,
    .name_feature = fps_name_by_number};
