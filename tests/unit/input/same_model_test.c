/* Tests that the form of a table does not matter: its separator, JSON Lines, or the order of its
 * columns. */
#include "tests/support/data/table_forms.h"
#include "tests/unit/learn/trained.h"

#include <math.h>

#define PETS                                                                                       \
    "kg\tfur\tzip\tborn\tfee\tlabel\n4.5\tred\t01067\t2020-03-04\t$1,200\tcat\n"                   \
    "20\tblack, tan\t80331\t\t$90\tdog\n\tred\t80331\t2021-12-30\t$75.50\tcat\n"                   \
    "31\t\t01067\t2016-07-01\t$310\tdog\n"
#define REVIEWS                                                                                    \
    "id\ttext\tlabel\nr7\tgood tea, good jam\tglad\nr2\tbad egg; bad tea\tsad\nr9\t\tsad\n"        \
    "r4\t# jam | egg and ham\tglad\n"
#define LOAD                                                                                       \
    "date\theat\tvalue\n2024-01-01\t3\t10.5\n2024-01-02\t5\t12\n2024-01-03\t\t11\n"                \
    "2024-01-04\t2\t14\n2024-01-05\t7\t13.25\n2024-01-06\t4\t17\n2024-01-07\t6\t15\n"              \
    "2024-01-08\t1\t19\n2024-01-09\t3\t18\n2024-01-10\t8\t21\n"

static const struct {
    const char *app, *table;
    const char *input, *members; /* after the path, and after the input */
} jobs[] = {
    {"pagerank", "weight\tto\tfrom\n2\tOslo\tRome, IT\n0.5\t007\tOslo\n1\tRome, IT\tOslo\n", "",
     "'params': {'weighted': true}"},
    {"mf", "item\tuser\trating\n7\tann\t4.5\n8\tann\t1\n7\tbo lee\t3\n", "",
     "'iterations': 3, 'params': {'rank': 2}"},
    {"lda", REVIEWS, "", "'iterations': 3, 'params': {'topics': 2, 'min_documents': 1}"},
    {"linear", PETS, "", "'params': {}"},
    {"mlp", PETS, "", "'iterations': 3, 'params': {'hidden': 3}"},
    {"kmeans", PETS, "", "'params': {'clusters': 2}"},
    {"bayes", PETS, "", "'params': {}"},
    {"linear", REVIEWS, ", 'columns': {'text': 'text'}",
     "'pipeline': [{'op': 'tokenize'}, {'op': 'tfidf'}]"},
    {"forecast", LOAD, "", "'iterations': 3, 'params': {'lags': 2, 'hidden': 3, 'window': 4}"},
};

/* The digests of a run's units and of its final tables, and the rows that it wrote. */
static const char *result_of(size_t job, enum table_form form)
{
    const char *path = table_form_write("input", jobs[job].table, form, NULL);
    const char *folder = test_path(test_format("out%d", form));
    g_autoptr(GError) error = NULL;
    g_autoptr(app_runner) run = app_runner_new(
        gaussian_blobs_job(jobs[job].app, test_format("'input': {'path': '%s'%s}, %s", path,
                                                      jobs[job].input, jobs[job].members)),
        &error);
    assert_ok(run != NULL && app_runner_run(run, folder, &error), error);
    const struct fps_plan *plan = &run->builder->plan;
    size_t records = 0;
    for (const char *at = strchr(jobs[job].table, '\n') + 1; *at != '\0'; at++)
        records += *at == '\n';
    ck_assert_uint_eq(plan->records_read, records);
    const char *result = "";
    for (size_t i = 0; i < plan->units.count + plan->tables.count; i++) {
        g_autoptr(GBytes) bytes = i < plan->units.count
                                      ? g_bytes_ref(app_runner_unit(run, i))
                                      : app_runner_table(run, i - plan->units.count);
        g_autofree char *digest = g_compute_checksum_for_bytes(G_CHECKSUM_SHA1, bytes);
        result = test_format("%s%s\n", result, digest);
    }
    static const char *const files[] = {"ranks.tsv",     "users.tsv",      "items.tsv",
                                        "doc_topic.tsv", "word_topic.tsv", "weights.tsv",
                                        "centers.tsv"};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        if (g_file_test(test_format("%s/%s", folder, files[i]), G_FILE_TEST_EXISTS))
            result = test_format("%s%s", result, test_read(test_format("%s/%s", folder, files[i])));
    return result;
}

START_TEST(every_app_makes_the_same_model_of_each_form)
{
    const char *expected = result_of((size_t)_i, FORM_COMMAS);
    for (enum table_form form = FORM_COMMAS + 1; form < TABLE_FORMS; form++)
        ck_assert_msg(strcmp(result_of((size_t)_i, form), expected) == 0, "%s differs in form %d",
                      jobs[_i].app, form);
}
END_TEST

enum {
    RECORDS = 150,
    COLUMNS = 6,
};

static const char *or_gap(struct fps_random *random, const char *cell)
{
    return fps_random_below(random, 10) > 0 ? cell : "";
}

/* The label is a sum of the effects of all columns, so that a right model predicts it exactly. A
 * gap has the effect 0. */
static const char *draw_table(struct fps_random *random, double labels[RECORDS])
{
    static const char *const towns[] = {"Ulm", "Gap, FR", "St Ives", "a;b|c"};
    static const char *const codes[] = {"007", "7", "120"};
    g_autoptr(GString) text = g_string_new("size\ttown\tcode\tday\tfee\tlabel\n");
    bool is_iso = fps_random_below(random, 2);
    for (unsigned r = 0; r < RECORDS; r++) {
        int size = (int)fps_random_below(random, 800) - 400,
            fee = (int)fps_random_below(random, 999);
        int town = (int)fps_random_below(random, 4), code = (int)fps_random_below(random, 3);
        int day = (int)fps_random_below(random, 60), month = 3 + day / 31;
        const char *date = is_iso ? test_format("2024-%02d-%02d", month, 1 + day % 31)
                                  : test_format("%d/%d/2024", 1 + day % 31, month);
        const char *cells[] = {test_format("%g", size / 8.0), towns[town], codes[code], date,
                               test_format("$1,%03d", fee)};
        const double effects[] = {size / 100.0, town * town, 3 * (code % 2), day / 10.0,
                                  fee / 200.0};
        labels[r] = 0;
        for (unsigned c = 0; c + 1 < COLUMNS; c++) {
            const char *cell = or_gap(random, cells[c]);
            labels[r] += *cell != '\0' ? effects[c] : 0;
            g_string_append_printf(text, "%s\t", cell);
        }
        g_string_append_printf(text, "%.3f\n", labels[r]);
    }
    return test_format("%s", text->str);
}

static const char *write_shuffled(struct fps_random *random, const char *stem, const char *table,
                                  enum table_form form)
{
    unsigned order[COLUMNS] = {0};
    for (unsigned c = 1; c < COLUMNS; c++) {
        size_t other = fps_random_below(random, c + 1);
        order[c] = order[other];
        order[other] = c;
    }
    return table_form_write(stem, table, form, order);
}

/* Trains on one form and order of columns, and predicts another. The iteration is the seed. */
START_TEST(forms_and_orders_of_mixed_columns_leave_unpenalized_predictions_the_same)
{
    struct fps_random random = fps_random_stream((uint64_t)_i, 0, 0);
    double labels[RECORDS], predicted[RECORDS];
    const char *table = draw_table(&random, labels);
    g_auto(trained) model =
        trained_new("linear", write_shuffled(&random, "train", table, _i % TABLE_FORMS),
                    "'iterations': 500, 'params': {'l2': 0, 'loss': 'squared', 'solver': 'lbfgs'}");
    trained_predict(&model, write_shuffled(&random, "new", table, _i / TABLE_FORMS % TABLE_FORMS),
                    false, predicted, RECORDS);
    for (unsigned r = 0; r < RECORDS; r++)
        ck_assert_msg(fabs(predicted[r] - labels[r]) < 1e-3, "seed %d: record %u is %.9g, not %.9g",
                      _i, r + 1, predicted[r], labels[r]);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("same model");
    TCase *tcase = test_case(suite, "forms");
    tcase_add_loop_test(tcase, every_app_makes_the_same_model_of_each_form, 0, G_N_ELEMENTS(jobs));
    tcase_add_loop_test(tcase,
                        forms_and_orders_of_mixed_columns_leave_unpenalized_predictions_the_same, 0,
                        2 * TABLE_FORMS * TABLE_FORMS);
    return suite;
}
