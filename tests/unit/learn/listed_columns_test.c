/* A site that lists its columns sends what it would if its file had no others. */
#include "tests/support/support.h"
#include "worker/federation/site_input.h"

#include <string.h>

#define LISTED "['y', 'Age', 'bp']"
#define CUT "age,bp,y\n31,1.5,no\n45,2.5,yes\n52,,no\n60,4.5,yes\n"
#define FULL                                                                                       \
    "name,age,hiv,bp,y,label\n\"Roe, Ann\",31,1,1.5,no,a\n#Bob,45,0,2.5,yes,b\n"                   \
    "\"Cy\nPoe\",52,1,,no,c\nDee,60,0,4.5,yes,d\n"

static json_t *parse(const char *text)
{
    g_autofree char *quoted = g_strdelimit(g_strdup(text), "'", '"');
    json_t *value = json_loads(quoted, 0, NULL);
    ck_assert_ptr_nonnull(value);
    return value;
}

static bool configure(struct fps_datasets *datasets, const char *dataset, GError **error)
{
    g_autoptr(json_t) value = parse(test_format("{'d': %s}", dataset));
    struct fps_setting_origin origin = {"datasets", .folder = test_path("")};
    return fps_type_datasets.parse(NULL, value, &origin, datasets, error);
}

/* What the site sends for a job with these input settings: its profile, or else its error. */
static const char *sent(const char *path, const char *columns, const char *settings)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *text = g_strdelimit(
        g_strdup_printf("{'name': 'j', 'app': 'linear', 'input': {'dataset': 'd'%s}}", settings),
        "'", '"');
    g_autoptr(fps_job) job = fps_job_parse(text, &error);
    assert_ok(job != NULL, error);
    struct fps_datasets datasets = {0};
    assert_ok(configure(&datasets,
                        columns != NULL
                            ? test_format("{'path': '%s', 'columns': %s}", path, columns)
                            : test_format("'%s'", path),
                        &error),
              error);
    struct fps_site_input source = {job, &datasets, 2, .spill_dir = test_path("spill")};
    struct fps_site_report report = {0};
    bool ok = fps_site_input_read(&source, &report, NULL, &error);
    fps_type_datasets.clear(NULL, &datasets);
    g_autoptr(GBytes) profile = report.profile;
    return ok ? test_format("%.*s", (int)g_bytes_get_size(profile),
                            (const char *)g_bytes_get_data(profile, NULL))
              : test_format("error: %s", error->message);
}

static const char *const same_tables[] = {
    FULL,
    "A title\n# a "
    "comment\nname;age;bp;y\nAnn;31;1,5;no\nBob;45;2,5;yes\nCy;52;;no\nDee;60;4,5;yes\n",
    "age\tbp\tnote\ty\r\n31\t1.5\ta, "
    "b\tno\r\n45\t2.5\t\tyes\r\n52\t\t\"\tno\r\n60\t4.5\tc\tyes\r\n",
    "id age bp y\n1 31 1.5 no\n2 45 2.5 yes\n3 52 \"\" no\n4 60 4.5 yes\n",
    ("{\"who\": {\"name\": \"Ann\"}, \"age\": 31, \"bp\": 1.5, \"y\": \"no\"}\n"
     "{\"age\": 45, \"bp\": 2.5, \"y\": \"yes\", \"hiv\": true}\n{\"y\": \"no\", \"age\": 52}\n"
     "{\"age\": 60, \"bp\": 4.5, \"y\": \"yes\"}\n"),
};

static void assert_same_profile(const char *actual, const char *expected)
{
    assert_contains(actual, "\"records\":4");
    g_autoptr(GRegex) decimal = g_regex_new(",\"decimal\":\"[^\"]*\"", 0, 0, NULL);
    g_autofree char *one = g_regex_replace(decimal, actual, -1, 0, "", 0, NULL);
    g_autofree char *other = g_regex_replace(decimal, expected, -1, 0, "", 0, NULL);
    ck_assert_str_eq(one, other);
}

START_TEST(a_job_that_names_no_column_gets_the_listed_ones)
{
    assert_same_profile(sent(test_write("any.txt", same_tables[_i]), LISTED, ""),
                        sent(test_write("cut.csv", CUT), NULL, ""));
}
END_TEST

START_TEST(parts_may_differ_in_layout)
{
    test_write("parts/1", "age,name,bp,y\n31,Ann,1.5,no\n45,Bob,2.5,yes\n");
    test_write("parts/2", "");
    test_write("parts/3", "y|hiv|bp|age\nno|1||52\nyes|0|4.5|60\n");
    assert_same_profile(sent("parts", LISTED, ""), sent(test_write("cut.csv", CUT), NULL, ""));
}
END_TEST

static const char *const settings[] = {
    ", 'columns': {'label': 'AGE', 'categorical': ['y', 'bp']}",
    ", 'columns': {'features': 'bp', 'id': 'age'}, 'separator': ',', 'header': true",
    ", 'columns': {'ignore': 'bp'}, 'format': 'jsonl', 'on_error': 'skip'",
    ", 'categories': {'age': ['31']}, 'on_error': 'skip'",
    ", 'missing': ['Dee', '1', '45'], 'classes': ['no', 'yes', 'a']",
};

START_TEST(settings_apply_to_the_listed_columns_alone)
{
    const char *expected = sent(test_write("cut.csv", CUT), NULL, settings[_i]);
    assert_contains(expected, "\"schema\"");
    ck_assert_str_eq(sent(test_write("full.csv", FULL), LISTED, settings[_i]), expected);
}
END_TEST

static const char *const refusals[][2] = {
    {"'columns': {'label': 'hiv'}",
     "use a column \"hiv\" (input.columns.label); they may use y, Age, bp"},
    {"'columns': {'id': 'name'}", "\"name\" (input.columns.id)"},
    {"'columns': {'features': ['age', 'hiv']}", "\"hiv\" (input.columns.features)"},
    {"'columns': {'categorical': 'name'}", "\"name\" (input.columns.categorical)"},
    {"'columns': {'ignore': 'name'}", "\"name\" (input.columns.ignore)"},
    {"'columns': {'weight': 'hiv'}", "\"hiv\" (input.columns.weight)"},
    {"'categories': {'name': ['Dee']}", "\"name\" (input.categories)"},
    {"'categories': {'1': ['Dee']}", "\"1\" (input.categories)"},
    {"'columns': {'label': 1}", "give input.columns.label by name"},
    {"'columns': {'features': ['age', 3]}", "give input.columns.features by name"},
    {"'header': false", "leave out input.header"},
    {"'separator': '.'", "leave out input.separator"},
    {"'comment': ['#B']", "leave out input.comment"},
    {"'format': 'idx'", "leave out input.format"},
};

START_TEST(a_refusal_does_not_show_whether_the_file_has_the_column)
{
    const char *asked = test_format(", %s", refusals[_i][0]);
    const char *message = sent(test_write("full.csv", FULL), LISTED, asked);
    assert_contains(message, refusals[_i][1]);
    ck_assert_str_eq(message, sent(test_write("cut.csv", CUT), LISTED, asked));
}
END_TEST

static const char *const shifted[] = {
    "Roe,secret,red,no, \n", /* the empty last field would hide the extra comma */
    "Roe,secret,no,x,y\n",
    "secret,no\n",
    "Ann,\"red,no,x\nsecret,blue\",yes,x\n",
};

START_TEST(a_record_whose_fields_may_have_shifted_is_bad)
{
    const char *good = "name,kind,y,note\nAl,red,no,x\nBo,blue,yes,x\nCy,red,no,x\nDi,blue,yes,x\n";
    const char *path = test_write("full.csv", test_format("%s%s", good, shifted[_i]));
    const char *asked = ", 'columns': {'categorical': 'kind'}";
    assert_contains(sent(path, "['kind', 'y']", asked), "its own log says why");
    const char *profile = sent(path, "['kind', 'y']", test_format("%s, 'on_error': 'skip'", asked));
    assert_contains(profile, "\"records\":4,\"held_out\":0,\"skipped\":1");
    ck_assert_ptr_null(strstr(profile, "secret"));
}
END_TEST

START_TEST(cells_keep_their_marks)
{
    const char *asked = ", 'columns': {'categorical': 'kind'}";
    const char *expected =
        sent(test_write("cut.csv", "kind,y\n\"a,\"\"b\",no\n\"# c\\\",yes\n"), NULL, asked);
    assert_contains(expected, "# c");
    const char *text = _i == 0 ? "n,kind,y\n1,\"a,\"\"b\",no\n2,# c\\,yes\n"
                               : "{\"n\": 1, \"kind\": \"a,\\\"b\", \"y\": \"no\"}\n"
                                 "{\"n\": 2, \"kind\": \"# c\\\\\", \"y\": \"yes\"}\n";
    ck_assert_str_eq(sent(test_write("full", text), "['kind', 'y']", asked), expected);
}
END_TEST

static const char *const unfit_files[][2] = {
    {"age,name,y\n1,Ann,no\n", "the column \"bp\" is listed, but the file does not name it"},
    {"age,bp,BP,y\n1,2,3,no\n", "two columns have the listed name \"bp\""},
    {"1,2,0\n3,4,1\n", "it has no header"},
    {"1 1:0.5 2:1\n0 1:2 2:3\n", "it has no header"},
};

START_TEST(a_file_that_lacks_a_listed_column_is_the_fault_of_its_operator)
{
    g_autoptr(GError) error = NULL;
    struct fps_datasets datasets = {0};
    assert_ok(configure(&datasets, "{'path': 'data', 'columns': " LISTED "}", &error), error);
    assert_ok(fps_datasets_check(&datasets, &error), error);
    test_write("data", unfit_files[_i][0]);
    ck_assert(!fps_datasets_check(&datasets, &error));
    fps_type_datasets.clear(NULL, &datasets);
    assert_error(error, FPS_INVALID, unfit_files[_i][1]);
    ck_assert_str_eq(sent("data", LISTED, ""),
                     "error: it cannot read its dataset d; its own log says why");
}
END_TEST

static const char *const bad_configs[][2] = {
    {"{'path': 'a', 'columns': []}", "one or more names"},
    {"{'path': 'a', 'columns': null}", "one or more names"},
    {"{'path': 'a', 'columns': [1]}", "one or more names"},
    {"{'path': 'a', 'columns': ['x', 'X']}", "\"x\" is listed twice"},
    {"{'path': 'a', 'colums': ['x']}", "did you mean \"columns\""},
    {"{'columns': ['x']}", "path: missing"},
};

START_TEST(a_faulty_list_is_refused)
{
    g_autoptr(GError) error = NULL;
    struct fps_datasets datasets = {0};
    ck_assert(!configure(&datasets, bad_configs[_i][0], &error));
    fps_type_datasets.clear(NULL, &datasets);
    assert_error(error, FPS_INVALID, bad_configs[_i][1]);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("listed_columns");
    TCase *tcase = test_case(suite, "listed_columns");
    tcase_add_loop_test(tcase, a_job_that_names_no_column_gets_the_listed_ones, 0,
                        G_N_ELEMENTS(same_tables));
    tcase_add_test(tcase, parts_may_differ_in_layout);
    tcase_add_loop_test(tcase, settings_apply_to_the_listed_columns_alone, 0,
                        G_N_ELEMENTS(settings));
    tcase_add_loop_test(tcase, a_refusal_does_not_show_whether_the_file_has_the_column, 0,
                        G_N_ELEMENTS(refusals));
    tcase_add_loop_test(tcase, a_record_whose_fields_may_have_shifted_is_bad, 0,
                        G_N_ELEMENTS(shifted));
    tcase_add_loop_test(tcase, cells_keep_their_marks, 0, 2);
    tcase_add_loop_test(tcase, a_file_that_lacks_a_listed_column_is_the_fault_of_its_operator, 0,
                        G_N_ELEMENTS(unfit_files));
    tcase_add_loop_test(tcase, a_faulty_list_is_refused, 0, G_N_ELEMENTS(bad_configs));
    return suite;
}
