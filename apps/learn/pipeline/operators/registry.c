/* The table of operators, and what they share. */
#include "apps/learn/pipeline/operators/operator.h"
#include "apps/learn/vectors.h"
#include "apps/lib/blas.h"

const struct fps_operator *const fps_operators[] = {
    &fps_op_lowercase,
    &fps_op_tokenize,
    &fps_op_ngrams,
    &fps_op_hash,
    &fps_op_vocabulary,
    &fps_op_tfidf,
    &fps_op_onehot,
    &fps_op_impute,
    &fps_op_standardize,
    &fps_op_normalize,
    &fps_op_pca,
    &fps_op_cosine,
    &fps_op_relu,
    &fps_op_convolve,
    &fps_op_pool,
    &fps_op_concat,
    NULL,
};

void fps_name_by_number(const struct fps_feature_naming *naming, uint64_t feature, GString *name)
{
    g_string_append_printf(name, "%s%" G_GUINT64_FORMAT, naming->fitted.node->op->name,
                           feature + 1);
}

FPS_KERNEL(add_sparse_product,
           (const fps_batch *in, const float *matrix, size_t width, float *rows),
           (in, matrix, width, rows))
{
    for (size_t r = 0; r < in->count; r++)
        for (size_t i = in->starts[r]; i < in->starts[r + 1]; i++)
            fps_add_floats(rows + r * width, in->values[i], matrix + in->indices[i] * width, width);
}

void fps_batch_project(struct fps_fitted_node fitted, const fps_batch *in, size_t columns,
                       fps_batch *out)
{
    const struct fps_record_type *type = fps_node_input(fitted.node);
    const float *matrix = fitted.cells;
    size_t width = fitted.node->cells.width;
    float *rows = fps_batch_add_dense(out, in->count, width);
    for (size_t r = 0; r < in->count; r++)
        memcpy(rows + r * width, matrix + type->width * width, width * sizeof *rows);
    if (type->sparse)
        add_sparse_product(in, matrix, width, rows);
    else
        fps_blas_multiply_floats(
            fps_blas_load(NULL),
            (struct fps_product){in->count, width, type->width, .alpha = 1, .beta = 1}, in->values,
            matrix, rows);
    for (size_t r = 1; columns < width && r < in->count; r++)
        memmove(rows + r * columns, rows + r * width, columns * sizeof *rows);
    out->used -= in->count * (width - columns);
}
