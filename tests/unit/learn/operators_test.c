/* Tests the output of each pipeline operator on a few records, once a job has fitted and saved the
 * operator. */
#include "apps/learn/pipeline/fitted.h"
#include "tests/support/data/gaussian_blobs.h"

#include <math.h>

/* A record's label is its number from 0. */
#define DOCUMENTS "0\tThe cat sat. THE end\n1\ta cat, a dog; Été 42\n2\tdog_1 sat dog sat sat\n"
#define POINTS "a,b,c,label\n1,2,0,0\n4,1,1,1\n2,7,3,2\n-3,0,2,3\n5,5,9,4\n"
#define MISSING "a,b,label\n1,3,0\n,-4,1\n5,3,2\n"
#define WORDS "{'op': 'lowercase'}, {'op': 'tokenize'}, "
#define COMPONENTS                                                                                 \
    "-2.97049 1.29554 -1.17819 2.69967 2.10087 0.646913 -4.75171 -3.2234 6.79952 -1.41872"

typedef struct matrix {
    size_t rows, width;
    FPS_LIST(double) cells;
} matrix;

static void clear_matrix(matrix *m)
{
    fps_list_clear(m->cells);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(matrix, clear_matrix)

static void copy_rows(matrix *m, const fps_features *features, const struct fps_record_type *type)
{
    struct fps_record_type dense = {FPS_RECORD_VECTORS, .width = type->width};
    g_auto(fps_batch) scratch = {0};
    for (size_t r = 0; r < features->examples.records + features->examples.held_out; r++) {
        fps_batch one = fps_batch_unpack(&features->examples, &dense, r, 1, &scratch);
        for (size_t c = 0; c < m->width; c++)
            m->cells.at[(size_t)features->examples.labels[r] * m->width + c] = one.values[c];
    }
}

static matrix features_of(const char *records, const char *steps, const char *members)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(app_runner) run = app_runner_new(
        gaussian_blobs_job(
            "linear",
            test_format("'input': {'path': '%s', 'format': '%s'}, 'pipeline': [%s], 'units': 2, "
                        "'iterations': 1, 'params': {'loss': 'squared', 'classify': false, "
                        "'solver': 'lbfgs'}%s",
                        test_write("records", records),
                        records[1] == '\t' ? "labelled-text" : "csv", steps, members)),
        &error);
    assert_ok(run != NULL && app_runner_run(run, test_path("out"), &error), error);
    g_autoptr(fps_fitted) fitted = fps_fitted_read(test_path("out"), 1, &error);
    assert_ok(fitted != NULL, error);
    matrix m = {run->builder->plan.records_read, .width = fitted->pipeline->last->type.width};
    fps_list_reset(m.cells, m.rows * m.width);
    for (size_t unit = 0; unit < run->builder->plan.units.count; unit++) {
        struct fps_examples input =
            fps_examples_view(g_bytes_get_data(app_runner_unit(run, unit), NULL));
        g_autoptr(fps_features) features = fps_fitted_apply(fitted, &input, 0, NULL);
        copy_rows(&m, features, &fitted->pipeline->last->type);
    }
    return m;
}

static const struct example {
    const char *records, *steps, *values, *members;
} examples[] = {
    /* From scikit-learn's TfidfVectorizer and PCA. */
    {DOCUMENTS, WORDS "{'op': 'tfidf'}",
     "0 0.306504 0 0 0.403016 0.306504 0.806032 0  0.562829 0.428046 0.428046 0 0 0 0 0.562829 "
     "0 0 0.291992 0.383935 0 0.875976 0 0",
     ""},
    {DOCUMENTS, WORDS "{'op': 'tfidf', 'sublinear': true, 'normalize': false}",
     "0 1.28768 0 0 1.69315 1.28768 2.86675 0  1.69315 1.28768 1.28768 0 0 0 0 1.69315 "
     "0 0 1.28768 1.69315 0 2.70235 0 0",
     ""},
    {DOCUMENTS, WORDS "{'op': 'ngrams'}, {'op': 'vocabulary', 'min_documents': 2}, {'op': 'tfidf'}",
     "0.707107 0 0.707107  0.707107 0.707107 0  0 0.316228 0.948683", ""},
    {POINTS, "{'op': 'pca', 'components': 2, 'method': 'exact'}", COMPONENTS, ""},
    {POINTS, "{'op': 'pca', 'components': 2, 'method': 'randomized'}", COMPONENTS, ""},
    {POINTS, "{'op': 'pca', 'components': 2, 'whiten': true}",
     "-0.650395 0.555097 -0.257967 1.15672 0.45999 0.277182 -1.04039 -1.38113 1.48877 -0.607878",
     ""},

    {"0\ta b a\n1\tb a b a\n",
     "{'op': 'tokenize', 'min_length': 1}, {'op': 'ngrams', 'min_n': 2}, {'op': 'vocabulary'}",
     "1 1  1 2", ""},
    {DOCUMENTS, WORDS "{'op': 'vocabulary', 'max_words': 1}", "1 1 0", ""},
    {DOCUMENTS, WORDS "{'op': 'hash', 'features': 1}", "5 4 5", ""},
    {"0\tहिन्दी भाषा\n1\tभाषा\n", WORDS "{'op': 'vocabulary'}", "1 1  1 0", ""},
    {"a,b,label\n0,0,0\n0,0.002,1\n640,0,2\n640,0.002,3\n",
     "{'op': 'pca', 'components': 2, 'whiten': true}",
     "-0.866025 -0.866025  -0.866025 0.866025  0.866025 -0.866025  0.866025 0.866025", ""},
    /* In a branch, since columns that go straight to the learner are centred. */
    {MISSING, "{'op': 'concat', 'branches': [[{'op': 'impute'}]]}", "1 3  3 -4  5 3", ""},
    {MISSING, "{'op': 'concat', 'branches': [[{'op': 'impute', 'indicator': true}]]}",
     "1 0 3 0  3 1 -4 0  5 0 3 0", ""},
    {"a,label\n7,0\n9,1\n7,2\n", "{'op': 'onehot', 'columns': ['a']}", "1 0  0 1  1 0", ""},
    {"a,b,label\n1000001,5,0\n1000003,5,1\n", "{'op': 'standardize'}", "-1 0  1 0", ""},
    {"a,b,c,label\n1700000001,1,x,0\n1700000003,0,y,1\n", "{'op': 'standardize'}",
     "-1 1 1 0  1 0 0 1", ""},
    {"a,b,label\n3,-4,0\n0,0,1\n", "{'op': 'normalize'}", "0.6 -0.8  0 0", ""},
    {"a,b,label\n3,-1,0\n0,2,1\n", "{'op': 'normalize', 'norm': 'l1'}", "0.75 -0.25  0 1", ""},
    {"a,b,label\n3,-4,0\n0.5,2,1\n",
     "{'op': 'concat', 'branches': [[], [{'op': 'relu', 'threshold': 1, 'both_signs': true}]]}",
     "3 -4 2 0 0 3  0.5 2 0 1 0 0", ""},

    /* The last record is held out, and counts for nothing in the statistics. */
    {"a,label\n1,0\n3,1\n100,2\n", "{'op': 'standardize'}", "-1 1 98",
     ", 'test': {'holdout_every': 3}"},
    {"0\taa bb\n1\taa\n2\tbb cc\n", WORDS "{'op': 'tfidf', 'normalize': false}",
     "1 1.405465  1 0  0 1.405465", ", 'test': {'holdout_every': 3}"},
};

START_TEST(an_operator_gives_these_values)
{
    const struct example *example = &examples[_i];
    g_auto(matrix) m = features_of(example->records, example->steps, example->members);
    char *rest = (char *)example->values;
    FPS_EACH (cell, m.cells) {
        ck_assert_str_ne(rest, "");
        double expected = g_ascii_strtod(rest, &rest);
        ck_assert_double_eq_tol(*cell, expected, 2e-5);
    }
    ck_assert_str_eq(rest, "");
}
END_TEST

static double product(const matrix *m, size_t a, size_t b)
{
    double sum = 0;
    for (size_t c = 0; c < m->width; c++)
        sum += m->cells.at[a * m->width + c] * m->cells.at[b * m->width + c];
    return sum;
}

START_TEST(cosine_features_approach_the_gaussian_kernel)
{
    g_auto(matrix) m =
        features_of(POINTS, "{'op': 'cosine', 'features': 20001, 'gamma': 0.05}", "");
    ck_assert_double_eq_tol(product(&m, 0, 0), 1, 0.02);
    ck_assert_double_eq_tol(product(&m, 0, 1), exp(-0.05 * 11), 0.02);
    ck_assert_double_eq_tol(product(&m, 0, 2), exp(-0.05 * 35), 0.02);
}
END_TEST

/* CSV rows of `width` random values. With `decay`, each column is a tenth smaller than the one
 * before. */
static const char *random_table(size_t rows, size_t width, bool decay)
{
    g_autoptr(GString) text = g_string_new(NULL);
    struct fps_random random = {1};
    for (size_t r = 0; r < rows; r++) {
        for (size_t c = 0; c < width; c++)
            g_string_append_printf(
                text, "%.5f,", 1 + fps_random_normal(&random) * (decay ? pow(0.9, (double)c) : 1));
        g_string_append_printf(text, "%zu\n", r);
    }
    return test_format("%s", text->str);
}

START_TEST(randomized_pca_finds_the_exact_components_among_many)
{
    const char *table = random_table(600, 60, true);
    g_auto(matrix) exact =
        features_of(table, "{'op': 'pca', 'components': 3, 'method': 'exact'}", "");
    g_auto(matrix) quick =
        features_of(table, "{'op': 'pca', 'components': 3, 'method': 'randomized'}", "");
    for (size_t i = 0; i < exact.cells.count; i++)
        ck_assert_double_eq_tol(quick.cells.at[i], exact.cells.at[i], 1e-3);
}
END_TEST

#define FILTERS "{'op': 'convolve', 'shape': [6, 6], 'size': 3, 'filters': 9, 'damping': 1e-6}"

START_TEST(whitened_filters_respond_with_a_variance_of_1_and_pool_sums_them_up)
{
    const char *table = random_table(500, 36, false);
    g_auto(matrix) all = features_of(table, FILTERS, "");
    g_auto(matrix) means = features_of(table, FILTERS ", {'op': 'pool', 'size': 3}", "");
    g_auto(matrix) max =
        features_of(table, FILTERS ", {'op': 'pool', 'size': 3, 'method': 'max'}", "");
    ck_assert(all.width == (size_t)4 * 4 * 9 && means.width == (size_t)2 * 2 * 9);
    double squares = 0;
    for (size_t r = 0; r < all.rows; r++)
        squares += product(&all, r, r);
    ck_assert_double_eq_tol(squares / (double)all.cells.count, 1, 0.1);
    for (size_t filter = 0; filter < 9; filter++) {
        const double *edge = all.cells.at + (size_t)3 * 9 + filter; /* the last column of pixels */
        ck_assert_double_eq_tol(means.cells.at[9 + filter], (edge[0] + edge[36] + edge[72]) / 3,
                                1e-5);
        ck_assert_double_eq(max.cells.at[9 + filter], fmax(fmax(edge[0], edge[36]), edge[72]));
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("operators");
    TCase *tcase = test_case(suite, "operators");
    tcase_add_loop_test(tcase, an_operator_gives_these_values, 0, G_N_ELEMENTS(examples));
    tcase_add_test(tcase, cosine_features_approach_the_gaussian_kernel);
    tcase_add_test(tcase, randomized_pca_finds_the_exact_components_among_many);
    tcase_add_test(tcase, whitened_filters_respond_with_a_variance_of_1_and_pool_sums_them_up);
    return suite;
}
