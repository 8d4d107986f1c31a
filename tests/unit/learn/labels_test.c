/* Tests labels and categories: their spellings, whether labels are classes or a quantity, and test
 * files that do not fit. */
#include "tests/support/data/tabular.h"

#include <math.h>

/* The test cases below leave out the members that they do not need. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

#define THREE(text) text text text
#define NFC "caf\xc3\xa9"
#define NFD "cafe\xcc\x81"

static app_runner *job_of(const char *app, const char *input, const char *more)
{
    g_autofree char *text = g_strdup_printf("{'app': '%s', 'input': {%s}%s}", app, input, more);
    g_autoptr(GError) error = NULL;
    app_runner *run = app_runner_new(g_strdelimit(text, "'", '"'), &error);
    assert_ok(run != NULL, error);
    return run;
}

static const char *csv_input(const char *text, const char *settings)
{
    return test_format("'path': '%s', 'header': true%s", test_write("in.csv", text),
                       settings != NULL ? settings : "");
}

static const char *test_file(const char *text)
{
    return test_format(", 'test': {'path': '%s'}", test_write("test.csv", text));
}

/* The held-out records of a unit, as show_unit gives them. */
static const char *show_held_out(app_runner *run, size_t unit)
{
    g_autoptr(fps_tabular_schema) schema = tabular_schema(run);
    return strstr(show_unit(app_runner_unit(run, unit), schema), "test ");
}

static const struct {
    const char *training, *test, *expected;
} spellings[] = {
    {"Red,Cat\nBlue,Dog\n", "RED,cat\nblue,DOG\n", "test Cat c=Red:1 | test Dog c=Blue:1"},
    {"yes,0\nno,1\n", "T,False\n0,Y\n", "test 0 c=yes:1 | test 1 c=no:1"},
    {"Y,TRUE\nN,FALSE\nunknown,TRUE\n", "1.0,1.0\nOff,no\n", "test TRUE c=Y:1 | test FALSE c=N:1"},
    {NFC "," NFD "\nx,y\n", NFD "," NFC "\n", "test " NFD " c=" NFC ":1"},
    {"Straße,Ä\nx,y\n", "STRASSE,a\xcc\x88\n", "test Ä c=Straße:1"},
    /* Training tells them apart. */
    {"Red,Cat\nred,cat\n", "red,Cat\nRED,CAT\n", "test Cat c=red:1 | test ?"},
    {"yes,yes\n1,1\nno,no\n", "1,YES\ntrue,true\n", "test yes c=1:1 | test ?"},
    {NFC ",a\nCAF\xc3\x89,b\n", NFD ",a\n", "test a c=" NFC ":1"},
    /* These are not booleans. */
    {"M,0\nF,1\nM,2\n", "N,yes\nf,2\n", "test ? | test 2 c=F:1"},
    {"N,a\nS,b\n", "F,a\n", "test a"},
};

START_TEST(other_spellings_match_unless_training_tells_them_apart)
{
    const char *training = test_format("c,y\n%s", spellings[_i].training);
    g_autoptr(app_runner) run =
        job_of("linear", csv_input(training, ", 'columns': {'categorical': 'c'}"),
               test_file(test_format("c,y\n%s", spellings[_i].test)));
    g_autoptr(GError) error = NULL;
    assert_ok(tabular_prepare(run, &error), error);
    ck_assert_str_eq(show_held_out(run, 0), spellings[_i].expected);
}
END_TEST

START_TEST(declared_classes_take_in_other_spellings)
{
    g_autoptr(app_runner) run =
        job_of("linear", csv_input("x,y\n5,YES\n3,0\n4,Yes\n", ", 'classes': ['no', 'yes']"), "");
    ck_assert(tabular_prepare(run, NULL));
    g_autoptr(fps_tabular_schema) schema = tabular_schema(run);
    ck_assert_str_eq(show_unit(app_runner_unit(run, 0), schema), "yes x:5 | no x:3 | yes x:4");
}
END_TEST

START_TEST(init_matches_other_spellings)
{
    g_autoptr(app_runner) first =
        job_of("linear", csv_input("c,y\n" THREE("Red,yes\nBlue,no\n"), NULL), "");
    ck_assert(app_runner_run(first, test_path("out"), NULL));
    g_autoptr(app_runner) second =
        job_of("linear", csv_input("c,y\n" THREE("red,1\nBLUE,0\n"), NULL),
               test_format(", 'init': '%s'", test_path("out")));
    g_autoptr(GError) error = NULL;
    assert_ok(app_runner_prepare(second, &error), error);
    assert_contains(show_notes(second), "for 2 of 2 features and 2 of 2 classes");
}
END_TEST

static bool federate(app_runner *run, const char *const sites[3], GError **error)
{
    const char *paths[4] = {0};
    for (size_t i = 0; i < 3 && sites[i] != NULL; i++)
        paths[i] = test_write(test_format("site%zu", i), test_format("c,y\n%s", sites[i]));
    return app_runner_prepare_federated(run, paths, error);
}

#define SITES "'dataset': 'd', 'format': 'csv', 'columns': {'categorical': 'c', 'label': 'y'}"

static const struct {
    const char *sites[3], *expected, *more;
} federations[] = {
    {{"RED,yes\n", "Red,False\n", "Red,True\n"}, "yes c=Red:1;False c=Red:1;yes c=Red:1;"},
    {{"Y,a\n", "0,B\n1,A\n"}, "a c=Y:1;B c=0:1 | a c=Y:1;"},
    {{"red,a\n", "Red,b\nred,A\nRed,a\n"}, "a c=red:1;b c=Red:1 | A c=red:1 | a c=Red:1;"},
    {{"F,0\nM,1\n", "N,2\n"}, "0 c=F:1 | 1 c=M:1;2 c=N:1;"},
    /* Spellings add up to a name that enough sites have, and one site cannot split it. */
    {{"Red,a\nRed,B\n", "red,A\nred,b\n", "RED,a\nrED,b\nsolo,a\n"},
     "a c=Red:1 | b c=Red:1;a c=Red:1 | b c=Red:1;a c=Red:1 | b | a;",
     ", 'aggregate': {'rule': 'median', 'faulty': 1}"},
};

START_TEST(sites_share_one_spelling_unless_a_site_has_two)
{
    const char *more = federations[_i].more, *text = "";
    g_autoptr(app_runner) run = job_of("linear", SITES, more != NULL ? more : "");
    g_autoptr(GError) error = NULL;
    assert_ok(federate(run, federations[_i].sites, &error), error);
    g_autoptr(fps_tabular_schema) schema = tabular_schema(run);
    FPS_EACH (site, run->sites)
        text = test_format("%s%s;", text, show_unit(site->input, schema));
    ck_assert_str_eq(text, federations[_i].expected);
}
END_TEST

/* Record r has the label `first + step * (r % distinct)`, between `before` and `after`. */
struct labels {
    unsigned records, distinct;
    double first, step;
    const char *before, *after;
};

static const char *labelled_lines(struct labels labels)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (unsigned r = 0; r < labels.records; r++)
        g_string_append_printf(text, "%u.5,%s%g%s\n", r % labels.distinct,
                               labels.before != NULL ? labels.before : "",
                               labels.first + labels.step * (r % labels.distinct),
                               labels.after != NULL ? labels.after : "");
    return test_format("%s", text->str);
}

static const char *labelled_input(struct labels labels)
{
    return csv_input(test_format("x,y\n%s", labelled_lines(labels)), NULL);
}

#define COUNTS                                                                                     \
    {                                                                                              \
        120, 60, 100, 7                                                                            \
    }

static const struct {
    struct labels labels;
    const char *expected; /* the count of classes, or "!" and a part of the refusal */
    const char *more, *app;
} kinds[] = {
    {COUNTS, "0"},
    {COUNTS, "0", "", "mlp"},
    {{299, 30, 18, 1}, "0"},
    {{300, 30, 18, 1}, "30"},
    {{300, 30, 18, 1}, "30", ", 'test': {'holdout_every': 7}"},
    {{900, 45, 0.25, 0.1}, "0"},
    {{900, 45, 0.11, 0.01, "", " mg"}, "0"},
    {{900, 45, 1.25, 0.1, "", "%"}, "0"},
    {{900, 45, 10, 1, "", "%"}, "45"},
    {{90, 45, 10, 1, "01:"}, "0"},
    {{30000, 25000, 0, 3}, "0"},
    {{9, 9, 120, 35}, "0"},
    {{5, 5, 0.3, 1.2}, "0"},
    {{10, 10, 0, 1}, "10"},
    {{3, 3, 10, 10}, "3"},
    {{30, 10, 0.5, 0.5}, "10"},
    {{120, 60, 100, 7, "0"}, "60"},
    {{120, 60, 100, 7, "type"}, "60"},
    {{6, 6, 9500, 1250}, "0"},
    {{4, 4, 12, 9}, "0"},
    {{10, 7, 120, 35}, "0"},
    {{5, 3, 10, 10}, "3"},
    {{4, 2, 2, 2}, "2"},
    {{8, 4, 10, 10}, "4"},
    {{3, 3, 0, 1, "type"}, "3"},
    {{6, 4, 0, 1, "type"}, "4"},
    {{5, 5, 0, 1, "ann"}, "!5 different words in 5 records"},
    {{40, 39, 0, 1, "ann"}, "!39 different words in 40 records, such as \"ann0\""},
    {COUNTS, "60", ", 'params': {'classify': true}"},
    {COUNTS, "!set params.loss to \"squared\"", ", 'params': {'loss': 'softmax'}"},
    {COUNTS, "!use the app linear or mlp", "", "bayes"},
};

START_TEST(labels_are_classes_a_quantity_or_refused)
{
    g_autoptr(app_runner) run =
        job_of(kinds[_i].app != NULL ? kinds[_i].app : "linear", labelled_input(kinds[_i].labels),
               kinds[_i].more != NULL ? kinds[_i].more : "");
    g_autoptr(GError) error = NULL;
    app_runner_prepare(run, &error);
    assert_records(test_format("%g", fps_plan_metadata(&run->builder->plan, FPS_META_CLASSES)),
                   error, kinds[_i].expected);
}
END_TEST

START_TEST(a_quantity_trains_a_regression_and_says_so)
{
    g_autoptr(app_runner) run = job_of("linear", labelled_input((struct labels)COUNTS),
                                       test_file("x,y\n70.5,590\n80.5,660\n"));
    g_autoptr(GError) error = NULL;
    assert_ok(app_runner_run(run, test_path("out"), &error), error);
    ck_assert_double_lt(run->driver.metrics[3], 0.1);
    ck_assert_uint_eq(run->builder->plan.records_read, 120);
    assert_contains(show_notes(run), "a quantity, with 60 different numbers in 120 records");
    assert_contains(test_read(test_path("out/model.json")), "squared");
}
END_TEST

START_TEST(a_stray_word_does_not_turn_a_quantity_into_classes)
{
    struct labels labels = _i == 0 ? (struct labels)COUNTS : (struct labels){5, 5, 100, 7};
    const char *text = test_format("x,y\n%s3,sold\n", labelled_lines(labels));
    g_autoptr(app_runner) run = job_of("linear", csv_input(text, NULL), "");
    g_autoptr(GError) error = NULL;
    ck_assert(!tabular_prepare(run, &error));
    assert_error(error, FPS_INVALID,
                 test_format("in.csv:%u: \"sold\" is not a number", labels.records + 2));
}
END_TEST

START_TEST(the_advice_for_a_missing_label_works)
{
    struct labels labels = _i == 0 ? (struct labels)COUNTS : (struct labels){20, 2, 0, 1};
    const char *text = test_format("x,y\n%s3,NA\n", labelled_lines(labels));
    g_autoptr(app_runner) refused = job_of("linear", csv_input(text, NULL), "");
    g_autoptr(GError) error = NULL;
    ck_assert(!tabular_prepare(refused, &error));
    assert_error(error, FPS_INVALID, "\"NA\" is a missing label; set input.on_error to \"skip\"");
    g_autoptr(app_runner) run = job_of("linear", csv_input(text, ", 'on_error': 'skip'"), "");
    ck_assert(tabular_prepare(run, NULL));
    ck_assert_uint_eq(run->builder->plan.records_skipped, 1);
    ck_assert_double_eq(fps_plan_metadata(&run->builder->plan, FPS_META_CLASSES), _i == 0 ? 0 : 2);
}
END_TEST

/* The reader of numbers may read or refuse them. */
START_TEST(amounts_do_not_become_classes)
{
    static const char *const forms[][2] = {{"$", ""}, {"", " kg"}, {"", "%"}, {"\"1,", "\""}};
    struct labels labels = {120, 60, 100, 7, forms[_i][0], forms[_i][1]};
    g_autoptr(app_runner) run = job_of("linear", labelled_input(labels), "");
    g_autoptr(GError) error = NULL;
    assert_contains(tabular_prepare(run, &error) ? show_notes(run) : error->message,
                    "the labels are a quantity");
}
END_TEST

START_TEST(labels_stay_classes_after_a_classifier_in_init)
{
    const char *input = labelled_input((struct labels)COUNTS);
    g_autoptr(app_runner) first =
        job_of("linear", input, ", 'iterations': 1, 'params': {'classify': true}");
    ck_assert(app_runner_run(first, test_path("out"), NULL));
    g_autoptr(app_runner) second =
        job_of("linear", input, test_format(", 'init': '%s'", test_path("out")));
    ck_assert(app_runner_prepare(second, NULL));
    assert_contains(show_notes(second), "60 of 60 classes");
}
END_TEST

START_TEST(a_quantity_at_sites_is_refused)
{
    const char *lines = labelled_lines((struct labels){150, 30, 100, 7});
    g_autoptr(app_runner) run = job_of("linear", SITES, "");
    g_autoptr(GError) error = NULL;
    ck_assert(!federate(run, (const char *[]){lines, "1,3\n", NULL}, &error));
    assert_error(error, FPS_INVALID, "31 different numbers in 151 records");
}
END_TEST

#define TRAINING THREE(THREE("M,good\nF,bad\n"))

static const struct {
    const char *test, *expected; /* a part of the notes, or "!" and of the refusal */
    double labels, categories;
} tests[] = {
    {THREE("M,pos\nF,neg\n"),
     "!6 of its 6 labels are not in training: it has \"neg\", and training has \"bad\""},
    {THREE(THREE(THREE("M,pos\n"))) "F,bad\n", "!27 of its 28 labels"},
    {THREE("male,good\nmale,bad\n"),
     "!column \"c\" are not in training: it has \"male\", and training has \"F\""},
    {THREE("M,ugly\n") "F,bad\n", "3 of 4 labels not in training, such as \"ugly\"", 3},
    {"X,ugly\n", "1 of 1 categories not in training, such as \"c=X\"", 1, 1},
    {THREE(THREE(THREE("X,bad\n"))) "F,bad\n", "27 of 28 categories", 0, 27},
};

START_TEST(a_test_file_that_hardly_matches_is_refused_and_otherwise_counted)
{
    const char *expected = tests[_i / 2].expected;
    const char *test = test_file(test_format("c,y\n%s", tests[_i / 2].test));
    bool at_sites = _i % 2 == 1;
    g_autoptr(app_runner) run =
        job_of("linear", at_sites ? SITES : csv_input("c,y\n" TRAINING, NULL), test);
    g_autoptr(GError) error = NULL;
    bool ok = at_sites ? federate(run, (const char *[]){TRAINING, NULL, NULL}, &error)
                       : tabular_prepare(run, &error);
    if (*expected == '!') {
        assert_error(error, FPS_INVALID, expected + 1);
        return;
    }
    assert_ok(ok, error);
    assert_contains(show_notes(run), expected);
    const struct fps_plan *plan = &run->builder->plan;
    ck_assert_double_eq(fps_plan_metadata(plan, FPS_META_UNKNOWN_IN_TEST_PREFIX "labels"),
                        tests[_i / 2].labels);
    ck_assert_double_eq(fps_plan_metadata(plan, FPS_META_UNKNOWN_IN_TEST_PREFIX "categories"),
                        tests[_i / 2].categories);
}
END_TEST

/* Each letter is a label, and is followed by its number of records. */
static const char *lines_of(const char *counts)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (char *end = NULL; *counts != '\0'; counts = end)
        for (uint64_t left = g_ascii_strtoull(counts + 1, &end, 10); left > 0; left--)
            g_string_append_printf(text, "M,%c\n", *counts);
    return test_format("%s", text->str);
}

static const struct {
    const char *training, *test;
    const char *expected; /* a part of the notes, or "!" and of the refusal */
    bool needs_counts;    /* of training's classes, which sites do not send */
} shifts[] = {
    {"a50b50", "b20c20",
     "!20 of its 40 labels are not in training, such as \"c\", and none is "
     "training's \"a\""},
    {"a50b50", "a4c4", "!none is training's \"b\""},
    {"a190b10", "b95c5", "!none is training's \"a\"", true},
    {"a9b9c9d9e9f9g9h9i9j9k9l9", "b9c9d9e9f9g9h9i9j9k9l9m9", "!none is training's \"a\""},
    {"a50b50", "a20b20c20", "20 of 60 labels not in training"},
    {"a50b50", "a97c3", "3 of 100 labels not in training"},
    {"a50b50c2", "a20b20d10", "10 of 50 labels not in training", true},
};

START_TEST(shifted_test_labels_are_refused_and_a_new_class_is_counted)
{
    const char *expected = shifts[_i / 2].expected, *lines = lines_of(shifts[_i / 2].training);
    bool at_sites = _i % 2 == 1 && !shifts[_i / 2].needs_counts;
    g_autoptr(app_runner) run =
        job_of("linear", at_sites ? SITES : csv_input(test_format("c,y\n%s", lines), NULL),
               test_file(test_format("c,y\n%s", lines_of(shifts[_i / 2].test))));
    g_autoptr(GError) error = NULL;
    bool ok = at_sites ? federate(run, (const char *[]){lines, NULL, NULL}, &error)
                       : tabular_prepare(run, &error);
    ck_assert(ok == (*expected != '!'));
    assert_contains(ok ? show_notes(run) : error->message, expected + !ok);
}
END_TEST

START_TEST(the_advice_for_a_test_file_works)
{
    g_autoptr(app_runner) run =
        job_of("linear",
               csv_input("x,c,y\n" THREE(THREE("7,M,good\n2,F,bad\n")),
                         ", 'classes': ['good', 'bad', 'ugly'], 'columns': {'ignore': 'c'}"),
               test_file("x,c,y\n" THREE("5,male,ugly\n")));
    g_autoptr(GError) error = NULL;
    assert_ok(tabular_prepare(run, &error), error);
}
END_TEST

START_TEST(held_out_records_are_counted_and_never_refused)
{
    g_autoptr(app_runner) run =
        job_of("linear", csv_input("c,y\n" THREE(THREE("M,a\nF,b\nX,c\n")), NULL),
               ", 'test': {'holdout_every': 3}");
    ck_assert(tabular_prepare(run, NULL));
    assert_contains(show_notes(run), "9 of 9 labels not in training, such as \"c\"");
}
END_TEST

/* One record in 20 is rare, and x only makes that likelier, so every l2 has the same accuracy. */
static const char *rare_class_input(void)
{
    g_autoptr(GString) text = g_string_new("x,y\n");
    for (unsigned r = 0; r < 600; r++)
        g_string_append_printf(text, "%u,%u\n", r % 20 < 4, r % 20 == 0);
    return csv_input(text->str, NULL);
}

START_TEST(a_sweep_picks_by_the_test_loss)
{
    static const char *const losses[][2] = {{"'auto'", "test_log_loss"},
                                            {"'squared', 'classify': true", "test_loss"}};
    g_autoptr(app_runner) run =
        job_of("linear", rare_class_input(),
               test_format(", 'test': {'holdout_every': 3}, 'params': {'l2': [1e4, 0.01, 100], "
                           "'loss': %s}",
                           losses[_i][0]));
    ck_assert(app_runner_run(run, test_path("out"), NULL));
    assert_contains(run->headline->str,
                    test_format("0.01 did best of 3 values by %s;", losses[_i][1]));
    assert_contains(test_read(test_path("out/sweep.tsv")),
                    test_format("test_accuracy\t%s\n10000\tno\t", losses[_i][1]));
    ck_assert_double_eq_tol(run->driver.metrics[1], 0.95, 1e-9);
    ck_assert(!isnan(run->driver.metrics[2]) == (_i == 0));
}
END_TEST

/* Every l2 separates the classes, and only a low one leaves a full margin. */
START_TEST(a_sweep_picks_by_the_hinge_loss)
{
    g_autoptr(app_runner) run =
        job_of("linear", csv_input("x,y\n" THREE("-1,0\n1,1\n"), NULL),
               test_format("%s, 'params': {'l2': [100, 20, 1], 'loss': 'hinge'}",
                           test_file("x,y\n-1,0\n1,1\n")));
    ck_assert(app_runner_run(run, test_path("out"), NULL));
    assert_contains(run->headline->str, "l2 1 did best of 3 values by test_loss");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("labels");
    TCase *tcase = test_case(suite, "labels");
    tcase_add_loop_test(tcase, other_spellings_match_unless_training_tells_them_apart, 0,
                        G_N_ELEMENTS(spellings));
    tcase_add_test(tcase, declared_classes_take_in_other_spellings);
    tcase_add_test(tcase, init_matches_other_spellings);
    tcase_add_loop_test(tcase, sites_share_one_spelling_unless_a_site_has_two, 0,
                        G_N_ELEMENTS(federations));
    tcase_add_loop_test(tcase, labels_are_classes_a_quantity_or_refused, 0, G_N_ELEMENTS(kinds));
    tcase_add_test(tcase, a_quantity_trains_a_regression_and_says_so);
    tcase_add_loop_test(tcase, a_stray_word_does_not_turn_a_quantity_into_classes, 0, 2);
    tcase_add_loop_test(tcase, the_advice_for_a_missing_label_works, 0, 2);
    tcase_add_loop_test(tcase, amounts_do_not_become_classes, 0, 4);
    tcase_add_test(tcase, labels_stay_classes_after_a_classifier_in_init);
    tcase_add_test(tcase, a_quantity_at_sites_is_refused);
    tcase_add_loop_test(tcase, a_test_file_that_hardly_matches_is_refused_and_otherwise_counted, 0,
                        2 * G_N_ELEMENTS(tests));
    tcase_add_loop_test(tcase, shifted_test_labels_are_refused_and_a_new_class_is_counted, 0,
                        2 * G_N_ELEMENTS(shifts));
    tcase_add_test(tcase, the_advice_for_a_test_file_works);
    tcase_add_test(tcase, held_out_records_are_counted_and_never_refused);
    tcase_add_loop_test(tcase, a_sweep_picks_by_the_test_loss, 0, 2);
    tcase_add_test(tcase, a_sweep_picks_by_the_hinge_loss);
    return suite;
}
