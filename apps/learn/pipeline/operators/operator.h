/* The interface of an operator, which implements a step of a pipeline. To add one, add a row in
 * registry.c.
 *
 * An operator that depends on the data is fitted, and its cells are its fitted parameters. The
 * initial cells come from `collect_stats`, on the client. Then each pass takes two rounds: all
 * units `add` to some sums, and one unit turns the sums into the next cells in `solve`. Both see
 * only training records. */
#pragma once

#include "apps/learn/memory.h"
#include "apps/learn/pipeline/batch.h"
#include "apps/learn/sums.h"
#include "apps/learn/tabular/schema/schema.h"
#include "common/base/random.h"
#include "common/base/settings.h"
#include "common/input/values/words.h"

enum {
    FPS_MAX_BRANCHES = 16
};

enum fps_pca_method {
    FPS_PCA_AUTO,
    FPS_PCA_EXACT,
    FPS_PCA_RANDOMIZED,
};

/* The settings of all operators. Each operator lists the ones that it takes in its `settings`. */
struct fps_operator_params {
    char *op;
    uint64_t min_length, n, min_n, features, min_documents, max_words;
    uint64_t components, passes, filters, size, stride, seed;
    unsigned method, norm;
    bool sublinear, normalize, center, whiten, indicator, both_signs;
    double gamma, threshold, damping;
    json_t *branches, *columns, *shape;
};

/* A step, or several that were merged. Node 0 is the input, and inputs come before their
 * consumers. */
typedef struct fps_node {
    const struct fps_operator *op; /* NULL for the input */
    struct fps_operator_params params;
    char *path;       /* in the job, as in "pipeline[2].branches[0][1]" */
    GPtrArray *steps; /* the JSON objects that it stands for */
    struct {
        struct fps_node *at[FPS_MAX_BRANCHES];
        size_t count;
    } inputs;
    size_t index;
    struct fps_digest signature; /* a digest of this step and all steps before it */

    enum fps_text_version text_version; /* the same in all nodes; from the plan */

    /* The size of the cells from `collect_stats`, and their `count`: */
    uint64_t found_bytes, found_count;

    /* What `bind` sets: */
    struct fps_record_type type;
    struct fps_table cells; /* no rows if it has none */
    uint64_t passes, sums;  /* passes of fitting, and how many sums each has */
    double max_sum;         /* a bound on any sum, divided by the records */
    bool has_wide_sums;     /* the sums differ widely in magnitude; see sums.h */
} fps_node;

static inline const struct fps_record_type *fps_node_input(const fps_node *node)
{
    return &node->inputs.at[0]->type;
}

typedef void fps_batch_fn(void *context, const fps_batch *batch);

struct fps_stats_pass {
    const fps_node *node;
    const fps_tabular_schema *schema;
    struct fps_random random;
    unsigned threads;
    /* Passes the node's input for all training records to `handle_batch`. Runs on `threads`
     * threads, each with its own entry of `contexts`. */
    bool (*scan)(const struct fps_stats_pass *pass, fps_batch_fn *handle_batch,
                 void *const *contexts, GError **error);
    void *self;
};

struct fps_fit_context {
    const fps_node *node;
    const void *cells;
    uint64_t pass;
    double records; /* in all units */

    /* For `add`: */
    const struct fps_examples *input;
    uint64_t unit, units;
    struct fps_random random;
    struct fps_sums sums;

    /* For `solve`: */
    const double *totals;
    void *next_cells;
};

/* A node with its cells, and what `open` made of them. */
struct fps_fitted_node {
    const fps_node *node;
    const void *cells;
    const void *state;
};

typedef void fps_name_fn(const void *context, const fps_node *node, uint64_t feature,
                         GString *name);

struct fps_feature_naming {
    struct fps_fitted_node fitted;
    fps_name_fn *name_of; /* for the features of an input */
    const void *context;
};

enum fps_input_layout {
    FPS_ANY_LAYOUT,
    FPS_DENSE,
    FPS_SPARSE_ENTRIES,
};

#define FPS_TAKES(kind) (1U << FPS_RECORD_##kind)
#define FPS_TAKES_NUMBERS (FPS_TAKES(COLUMNS) | FPS_TAKES(IMAGES) | FPS_TAKES(VECTORS))
#define FPS_SAME_RECORD_KIND FPS_RECORD_KINDS

struct fps_operator {
    const char *name;
    unsigned takes;
    enum fps_record_kind gives;
    const struct fps_setting *settings;
    enum fps_input_layout input_layout;
    bool depends_on_batch; /* its last bits depend on which records share a batch */

    /* Completes node->type, which starts as that of the first input, apart from its kind. */
    bool (*bind)(fps_node *node, GError **error);

    /* The rest are optional. Cells are untrusted. */
    GBytes *(*collect_stats)(struct fps_stats_pass *pass, GError **error);
    /* Only if the output type depends on the cells. `collect_stats` then runs before `bind`. */
    uint64_t (*count)(GBytes *cells);
    bool (*add)(struct fps_fit_context *fitting, GError **error);
    bool (*solve)(const struct fps_fit_context *fitting, GError **error);
    /* The most that `add` allocates on `threads` at once, or `solve` on one, if that is more than
     * fps_sums_add_powers takes. */
    double (*fitting_bytes)(const fps_node *node, const struct fps_unit_shape *input,
                            double threads);
    void *(*open)(const fps_node *node, const void *cells);
    GDestroyNotify close;

    /* Appends the results for `inputs`, which has a batch for each input node. If NULL, records
     * pass unchanged. */
    void (*apply)(struct fps_fitted_node fitted, const fps_batch *inputs, fps_batch *out);

    /* If NULL, a feature keeps the name that it has in the input. */
    void (*name_feature)(const struct fps_feature_naming *naming, uint64_t feature, GString *name);
};

/* Ends with NULL. */
extern const struct fps_operator *const fps_operators[];

extern const struct fps_operator fps_op_lowercase, fps_op_tokenize, fps_op_ngrams, fps_op_hash,
    fps_op_vocabulary, fps_op_tfidf, fps_op_onehot, fps_op_impute, fps_op_standardize,
    fps_op_normalize, fps_op_pca, fps_op_cosine, fps_op_relu, fps_op_convolve, fps_op_pool,
    fps_op_concat;

/* A few columns with large values, as in a raw CSV file, may differ in magnitude by any factor.
 * Exact pca then uses wide sums. */
static inline bool fps_pca_needs_wide_sums(const struct fps_record_type *input)
{
    return input->width <= 256 && input->norm > 0x1p16;
}

/* For the operators' own use. */

typedef struct fps_operator_params fps_operator_params;

#define FPS_OP_SETTING FPS_TEXT(fps_operator_params, op, "the operator")
#define FPS_SEED_SETTING                                                                           \
    FPS_COUNT(fps_operator_params, seed, 0, 0, 0x1p53,                                             \
              "tells its random choices from those of a like step")

/* The operator's name and the feature's number from 1, as in "pca3". */
void fps_name_by_number(const struct fps_feature_naming *naming, uint64_t feature, GString *name);

/* The entries of record r go from the returned index up to `end`. */
static inline size_t fps_batch_span(const fps_batch *batch, const struct fps_record_type *type,
                                    size_t r, size_t *end)
{
    *end = type->sparse ? batch->starts[r + 1] : (r + 1) * type->width;
    return type->sparse ? batch->starts[r] : r * type->width;
}

/* Appends `in` times the matrix in the first rows of the node's cells, plus their last row. Keeps
 * the first `columns` columns of the result. */
void fps_batch_project(struct fps_fitted_node fitted, const fps_batch *in, size_t columns,
                       fps_batch *out);
