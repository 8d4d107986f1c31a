/* Tests the generator of labelled records: dense, sparse, and split among sites. */
#include "apps/learn/tabular/generate.h"
#include "tests/support/support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    RECORDS = 2000,
    FEATURES = 4,
};

static char *generated(struct fps_labelled_generator generator)
{
    char *text = NULL;
    size_t size_bytes = 0;
    uint64_t records = 0;
    FILE *out = open_memstream(&text, &size_bytes);
    g_autoptr(GError) error = NULL;
    assert_ok(fps_generate_labelled(&generator, out, &records, &error), error);
    fclose(out);
    ck_assert_uint_eq(records, generator.records);
    return text;
}

struct table {
    double values[RECORDS][FEATURES], labels[RECORDS];
    double mean_label;
};

static struct table *dense(uint64_t classes, uint64_t seed, struct fps_site_index site)
{
    const char *header = "id,f1,f2,f3,f4,label\n";
    g_autofree char *text =
        generated((struct fps_labelled_generator){RECORDS, FEATURES, classes, 0, 0.25, seed, site});
    ck_assert(g_str_has_prefix(text, header));
    struct table *table = g_new0(struct table, 1);
    char *next = text + strlen(header);
    for (size_t r = 0; r < RECORDS; r++, next++) {
        next = strchr(next, ',');
        for (size_t f = 0; f < FEATURES; f++)
            table->values[r][f] = g_ascii_strtod(next + 1, &next);
        table->labels[r] = g_ascii_strtod(next + 1, &next);
        table->mean_label += table->labels[r] / RECORDS;
        g_assert(*next == '\n');
    }
    ck_assert_str_eq(next, "");
    return table;
}

/* The accuracy on `test` of the linear model whose weights are the features' covariances with the
 * label in `training`. */
static double accuracy(const struct table *training, const struct table *test)
{
    double weights[FEATURES] = {0}, right = 0;
    for (size_t r = 0; r < RECORDS; r++)
        for (size_t f = 0; f < FEATURES; f++)
            weights[f] += training->values[r][f] * (training->labels[r] - training->mean_label);
    for (size_t r = 0; r < RECORDS; r++) {
        double score = 0;
        for (size_t f = 0; f < FEATURES; f++)
            score += weights[f] * test->values[r][f];
        right += (score > 0) == (test->labels[r] > 0);
    }
    return right / RECORDS;
}

START_TEST(a_linear_model_learns_the_labels_well_but_not_perfectly)
{
    g_autofree struct table *table = dense(_i == 0 ? 0 : 2, 1, (struct fps_site_index){0});
    ck_assert_double_eq_tol(accuracy(table, table), 0.92, 0.04);
}
END_TEST

START_TEST(sites_share_a_model_but_not_their_records)
{
    g_autofree struct table *whole = dense(2, 1, (struct fps_site_index){0});
    g_autofree struct table *only = dense(2, 1, (struct fps_site_index){1, 1});
    g_autofree struct table *last = dense(2, 1, (struct fps_site_index){3, 3});
    ck_assert(whole->values[0][0] != only->values[0][0]);
    ck_assert_double_gt(accuracy(whole, only), 0.88);
    ck_assert_double_gt(accuracy(whole, last), 0.88);
}
END_TEST

START_TEST(later_sites_have_higher_labels)
{
    double previous = -INFINITY;
    for (uint64_t number = 1; number <= 4; number++) {
        g_autofree struct table *site =
            dense((uint64_t[]){0, 2, 5}[_i], 1, (struct fps_site_index){number, 4});
        ck_assert_double_gt(site->mean_label, previous + 0.1);
        previous = site->mean_label;
    }
}
END_TEST

static const struct {
    uint64_t features, nonzeros, max_median;
} shapes[] = {
    {1 << 28, 9, 100000}, {UINT64_C(1) << 48, 90, 1 << 26}, {1000, 40, 100}, {7, 7, 4}, {1, 1, 1}};

START_TEST(sparse_features_ascend_and_are_skewed)
{
    uint64_t features = shapes[_i].features, nonzeros = shapes[_i].nonzeros, low = 0, highest = 0;
    g_autofree char *text =
        generated((struct fps_labelled_generator){200, features, 3, nonzeros, 0, 1, {0}});
    for (char *next = text; *next != '\0'; next++) {
        uint64_t label = strtoul(next, &next, 10), previous = 0;
        for (size_t i = 0; i < nonzeros; i++) {
            uint64_t feature = strtoul(next, &next, 10);
            double value = g_ascii_strtod(next + 1, &next);
            g_assert(feature > previous && feature <= features && value != 0);
            low += feature <= shapes[_i].max_median;
            previous = feature;
        }
        highest = MAX(highest, previous);
        g_assert(label < 3 && *next == '\n');
    }
    ck_assert_uint_ge(low, 100 * nonzeros);
    ck_assert_uint_gt(highest, features / 2);
}
END_TEST

START_TEST(the_bytes_depend_on_the_seed)
{
    struct fps_labelled_generator generator = {50, 10, 2, .seed = 1};
    g_autofree char *first = generated(generator);
    g_autofree char *again = generated(generator);
    generator.seed = 2;
    g_autofree char *other = generated(generator);
    ck_assert(strcmp(first, again) == 0 && strcmp(first, other) != 0);
}
END_TEST

static const struct {
    struct fps_labelled_generator generator;
    const char *reason;
} impossible[] = {
    {{.records = 0, .features = 5}, "records must be from 1 to 1000000000"},
    {{.records = 1, .features = 0}, "features must be from 1 to 281474976710656"},
    {{1, (UINT64_C(1) << 48) + 1, .nonzeros = 1}, "features must be from 1 to 281474976710656"},
    {{.records = 1, .features = 100001}, "give --nonzeros"},
    {{1, 5, .nonzeros = 6}, "at most the 5 features"},
    {{1, 1 << 20, .nonzeros = 100001}, "nonzeros must be at most 100000"},
    {{1, 5, .classes = 1}, "classes must be from 2 to 1000"},
    {{1, 5, .classes = 1001}, "classes must be from 2 to 1000"},
    {{1, 5, .noise = NAN}, "noise must be from 0 to 1000"},
    {{1, 5, .site = {4, 3}}, "number must be from 1 to 3"},
    {{1, 5, .site = {1, 1001}}, "sites must be from 1 to 1000"},
};

START_TEST(impossible_settings_are_refused)
{
    g_autoptr(GError) error = NULL;
    uint64_t records = 0;
    ck_assert(!fps_generate_labelled(&impossible[_i].generator, stdout, &records, &error));
    assert_error(error, FPS_INVALID, impossible[_i].reason);
}
END_TEST

START_TEST(a_full_disk_is_reported_at_once)
{
    char buffer[100];
    FILE *out = fmemopen(buffer, sizeof buffer, "w");
    g_autoptr(GError) error = NULL;
    uint64_t records = 0;
    struct fps_labelled_generator generator = {.records = 1000000000, .features = 20};
    ck_assert(!fps_generate_labelled(&generator, out, &records, &error));
    assert_error(error, FPS_FAILED, "cannot write the table");
    fclose(out);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("generate table");
    TCase *tables = test_case(suite, "tables");
    tcase_add_loop_test(tables, a_linear_model_learns_the_labels_well_but_not_perfectly, 0, 2);
    tcase_add_test(tables, sites_share_a_model_but_not_their_records);
    tcase_add_loop_test(tables, later_sites_have_higher_labels, 0, 3);
    tcase_add_loop_test(tables, sparse_features_ascend_and_are_skewed, 0, G_N_ELEMENTS(shapes));
    tcase_add_test(tables, the_bytes_depend_on_the_seed);
    tcase_add_loop_test(tables, impossible_settings_are_refused, 0, G_N_ELEMENTS(impossible));
    tcase_add_test(tables, a_full_disk_is_reported_at_once);
    return suite;
}
