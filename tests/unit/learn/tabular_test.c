/* Tests labelled records: IDX files, records to predict, schemas, and inputs too large for the
 * memory. */
#include "apps/learn/tabular/round_robin.h"
#include "tests/support/data/tabular.h"

/* Writes a file from hexadecimal digits and spaces. */
static const char *write_hex(const char *name, const char *hex)
{
    uint8_t bytes[64];
    size_t size = 0;
    for (; *(hex += strspn(hex, " ")) != '\0'; hex += 2)
        bytes[size++] = (uint8_t)(g_ascii_xdigit_value(hex[0]) << 4 | g_ascii_xdigit_value(hex[1]));
    return test_write_bytes(name, bytes, size);
}

#define TWO_BY_ONE "02 00000002 00000001 "
#define LABELS "00000801 00000002 07 03"

static const struct {
    const char *records, *labels, *expected;
} idx_files[] = {
    {"00000803 00000002 00000001 00000002 01ff 0002", LABELS, "7 1:1 2:255 | 3 2:2"},
    {"000009" TWO_BY_ONE "ff 02", LABELS, "7 1:-1 | 3 1:2"},
    {"00000b" TWO_BY_ONE "fffe 0100", LABELS, "7 1:-2 | 3 1:256"},
    {"00000c" TWO_BY_ONE "fffffffd 00010000", LABELS, "7 1:-3 | 3 1:65536"},
    {"00000d" TWO_BY_ONE "3fc00000 c0000000", LABELS, "7 1:1.5 | 3 1:-2"},
    {"00000e" TWO_BY_ONE "3ff8000000000000 c000000000000000", LABELS, "7 1:1.5 | 3 1:-2"},
    {"000008" TWO_BY_ONE "01 02", "00000d01 00000002 bf800000 3f800000", "-1 1:1 | 1 1:2"},
    {"00000d" TWO_BY_ONE "3fc00000 7fc00000", LABELS, "!records: record 2: nan is not a number"},
    {"000008" TWO_BY_ONE "01", LABELS, "!records: ends after 1 of the 2 records"},
    {"000008" TWO_BY_ONE "01 02 03", LABELS, "!records: goes on after the 2 records"},
    {"00000802 ffffffff 00000001 01", LABELS, "!records: ends after 1 of the 4294967295"},
    {"00000802 00000001 ffffffff", LABELS, "!records: a record must have from 1 to"},
    {"00000802 0000", LABELS, "!records: ends within its IDX header"},
    {"312c322c330a", LABELS, "!records: not an IDX file"},
    {"000008" TWO_BY_ONE "01 02", "00000801 00000003 07 03 01", "!2 records but 3 labels"},
    {"000008" TWO_BY_ONE "01 02", "00000801 00000002 07", "!labels: ends after 1 of the 2"},
    {LABELS, LABELS, "!no records, only labels"},
};

START_TEST(idx_is_read_or_refused)
{
    size_t i = (size_t)_i / 2;
    const char *records = write_hex("input/records", idx_files[i].records);
    const char *labels = write_hex("input/labels", idx_files[i].labels);
    const char *input = _i % 2 == 0
                            ? test_format("'path': '%s', 'labels_file': '%s'", records, labels)
                            : test_format("'path': '%s', 'format': 'idx'", test_path("input"));
    g_autoptr(GError) error = NULL;
    g_autoptr(app_runner) run = tabular_job(input, NULL, NULL);
    g_autoptr(fps_tabular_schema) schema =
        tabular_prepare(run, &error) ? tabular_schema(run) : NULL;
    assert_records(schema != NULL ? show_unit(app_runner_unit(run, 0), schema) : NULL, error,
                   idx_files[i].expected);
}
END_TEST

static app_runner *prepared(const char *name, const char *text, const char *more,
                            struct fps_resources resources)
{
    g_autoptr(GError) error = NULL;
    app_runner *run =
        tabular_job(test_format("'path': '%s'", test_write(name, text)), more, &error);
    assert_ok(run != NULL, error);
    if (resources.threads > 0)
        run->resources = resources;
    assert_ok(tabular_prepare(run, &error), error);
    return run;
}

#define USUAL ((struct fps_resources){0})
#define NAMED "a,c,kind\n1,red,cat\n2,blue,dog\n"

static const struct {
    const char *trained, *text, *expected;
} queries[] = {
    {NAMED, "a,c,kind\n5,red,cow\n6,blue,\n", "1 a:5 c=red:1;2 a:6 c=blue:1;"},
    {NAMED, "C;A\nred;0,5\ngreen;6\n", "1 a:0.5 c=red:1;2 a:6;"},
    {NAMED, "a,c\n5,red,\n6,blue,\n", "1 a:5 c=red:1;2 a:6 c=blue:1;"},
    {NAMED, "5,red\n" NEXT_FILE "6,blue,dog\n", "1 a:5 c=red:1;2 a:6 c=blue:1;"},
    {NAMED, "a,note,id,c\n5,x,p7,red\n", "p7 a:5 c=red:1;"},
    {NAMED, ",a,c\n40,5,red\n", "40 a:5 c=red:1;"},
    {NAMED, "a,kind\n5,cat\n", "!1:1: no column is named \"c\""},
    {NAMED, "a,c\n5,red\nfive,red\n", "!1:3: \"five\" is not a number"},
    {NAMED, "5\n", "!there are 1 columns, but there should be 3"},
    {"id,a,y\np,1,0\nq,2,1\n", "a\n5\n", "1 a:5;"},
    {"id,a,y\np,1,0\nq,2,1\n", "a\n1,5\n2,5\n", "1 a:1.5;2 a:2.5;"},
    {"id,a,y\np,1,0\nq,2,1\n", "5,1\n", "!either the id or the label is left out"},
    {"y,a,b\n0,1,2\n1,2,3\n", "5,6\n", "1 a:5 b:6;"},
    {"0,1,2\n.5,.5,0\n.5,.5,1\n", "0,1\n5,6\n", "1 0:5 1:6;"},
    {"1,2,0\n3,4,1\n", "5,6,\n", "1 1:5 2:6;"},
    {"1 1:1\n0 3:1\n", "3:2 9:1\nx 1:4\nqid:1 1:5\n", "1 3:2;2 1:4;3 1:5;"},
    {"1 1:1\n0 18446744073709551615:1\n", "18446744073709551614:3 18446744073709551615:2\n",
     "1 18446744073709551615:2;"},
};

struct answers {
    const fps_tabular_schema *schema;
    const char *text;
};

static bool append_batch(void *context, const struct fps_tabular_batch *batch,
                         G_GNUC_UNUSED GError **error)
{
    struct answers *answers = context;
    for (size_t row = 0; row < batch->examples.held_out; row++)
        answers->text =
            test_format("%s%s%s;", answers->text,
                        batch->ids != NULL ? batch->ids[row]
                                           : test_format("%zu", (size_t)batch->first + row + 1),
                        show_features(&batch->examples, row, answers->schema));
    return true;
}

static void check_query(const char *trained, const char *text, struct fps_column id,
                        const char *expected)
{
    g_autoptr(app_runner) run =
        prepared(strchr(trained, ':') != NULL ? "a.svm" : "a.csv", trained, NULL, USUAL);
    g_autoptr(fps_tabular_schema) schema = tabular_schema(run);
    struct fps_input input = run->job->input;
    input.path = (char *[]){(char *)write_files("query", text), NULL};
    input.columns.id = id;
    g_autoptr(fps_source) source = fps_source_open(&input, &run->resources, NULL);
    struct answers answers = {schema, ""};
    g_autoptr(GError) error = NULL;
    if (!fps_tabular_scan(source, schema, append_batch, &answers, &error))
        ck_assert_str_eq(answers.text, "");
    assert_records(answers.text, error, expected);
}

START_TEST(records_to_predict_are_matched_to_the_model)
{
    check_query(queries[_i].trained, queries[_i].text, (struct fps_column){0},
                queries[_i].expected);
}
END_TEST

START_TEST(records_to_predict_may_have_other_ids)
{
    const char *text = "a,c,who\n5,red,ann\n";
    check_query(NAMED, text, (struct fps_column){(char *)"WHO", 0}, "ann a:5 c=red:1;");
    check_query(NAMED, text, (struct fps_column){NULL, 3}, "ann a:5 c=red:1;");
    check_query(NAMED, text, (struct fps_column){(char *)"z", 0}, "!no column matches");
    check_query(NAMED, "7,5,red\n", (struct fps_column){NULL, 1}, "!needs a header");
}
END_TEST

static char *many_records(bool is_table)
{
    GString *text = g_string_new(is_table ? "a,c,y\n" : "");
    for (unsigned i = 0; i < 60000; i++) {
        if (is_table)
            g_string_append_printf(text, "%u.5,c%u,%u\n", i, i * i % 101, i / 20000);
        else
            g_string_append_printf(text, "%u 0:%u.5 1%u000000:1\n", i / 20000, i, i * i % 101);
    }
    return g_string_free(text, FALSE);
}

START_TEST(units_do_not_depend_on_threads_or_memory)
{
    g_autofree char *text = many_records(_i);
    const char *name = _i ? "a.csv" : "a.svm", *more = "'units': 5, 'test': {'holdout_every': 4}";
    g_autoptr(app_runner) in_memory =
        prepared(name, text, more, (struct fps_resources){1, UINT32_MAX, ""});
    g_autoptr(app_runner) spilled =
        prepared(name, text, more, (struct fps_resources){3, 1000, test_path("")});
    for (size_t unit = 0; unit < 5; unit++) {
        ck_assert(g_bytes_equal(app_runner_unit(in_memory, unit), app_runner_unit(spilled, unit)));
        struct fps_examples examples =
            fps_examples_view(g_bytes_get_data(app_runner_unit(spilled, unit), NULL));
        ck_assert(examples.records == 9000 && examples.held_out == 3000);
        ck_assert(examples.labels[0] == 0 && examples.labels[examples.records - 1] == 2);
    }
}
END_TEST

START_TEST(a_very_wide_table_is_read)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (unsigned row = 0; row < 3; row++)
        for (unsigned column = 0; column <= 30000; column++)
            g_string_append_printf(text, "%s%u%c", row == 0 ? "c" : "", column + row,
                                   column < 30000 ? ',' : '\n');
    g_autoptr(app_runner) run = prepared("a.csv", text->str, NULL, USUAL);
    g_autoptr(fps_tabular_schema) schema = tabular_schema(run);
    ck_assert_uint_eq(fps_tabular_feature_count(schema), 30000);
}
END_TEST

START_TEST(a_column_of_names_is_refused_however_long_the_lines)
{
    g_autoptr(GString) text = g_string_new("name,a,y\n");
    for (unsigned i = 0; i < 60; i++)
        g_string_append_printf(text, "n%u,%2000u,%u\n", i, i, i % 2);
    g_autoptr(app_runner) run =
        tabular_job(test_format("'path': '%s'", test_write("a.csv", text->str)), NULL, NULL);
    g_autoptr(GError) error = NULL;
    ck_assert(!tabular_prepare(run, &error));
    assert_error(error, FPS_INVALID, "the column \"name\" has a different word in each record");
}
END_TEST

START_TEST(the_plan_says_what_was_decided)
{
    g_autoptr(app_runner) run =
        prepared("a.csv", "Pets\nid;a;kind\np;0,5;cat\nq;1;Cat\n", NULL, USUAL);
    ck_assert_str_eq(show_notes(run),
                     "fields separated by semicolons, with decimal commas\n"
                     "1 title line skipped\n"
                     "a header: label in column 3 (\"kind\"), id in column 1 (\"id\")\n"
                     "columns: 1 of numbers\n"
                     "the class \"cat\" differs from another only in letter case\n");
}
END_TEST

static const char *const damaged_schemas[] = {
    "[]",
    "{'indices': '1'}",
    "{'version': 1, 'indices': '2,1'}",
    "{'version': 1, 'indices': '1-'}",
    "{'version': 1, 'indices': '0-18446744073709551615'}",
    "{'version': 1, 'indices': '1-4294967295'}",
    "{'version': 1, 'indices': '1-4294967294,5000000000'}",
    "{'version': 1, 'indices': '1-3', 'width': 2}",
    "{'version': 1, 'indices': '1', 'scale': 0}",
    "{'version': 1, 'indices': '1', 'classes': ['1', '1.0']}",
    "{'version': 1, 'columns': [{'name': 'a', 'use': 'label'}, {'name': 'b', 'use': 'label'}]}",
    "{'version':1,'columns':[{'name':'Y','use':'number'},{'name':'y','use':'label'}]}",
    "{'version':1,'columns':[{'name':'a','use':'category'},{'name':'y','use':'label'}]}",
};

static fps_tabular_schema *parse_schema(const char *quoted, GError **error)
{
    char *text = g_strdelimit(g_strdup(quoted), "'", '"');
    g_autoptr(GBytes) json = g_bytes_new_take(text, strlen(text));
    return fps_tabular_schema_parse(json, error);
}

START_TEST(a_damaged_schema_is_refused)
{
    g_autoptr(GError) error = NULL;
    ck_assert_ptr_null(parse_schema(damaged_schemas[_i], &error));
    assert_error(error, FPS_INVALID, "");
}
END_TEST

static const struct {
    const char *schema, *expected;
} wide_schemas[] = {
    {"{'version': 2, 'indices': '1-4294967293,18446744073709551615'}",
     "1 18446744073709551615:3 3000000000:9 5:2;2 4294967293:1;"},
    {"{'version': 2, 'indices': '1-4294967293,18446744073709551615', 'numbers': "
     "{'3000000000': {'mean': 8, 'offset': 8}, '7': {'mean': 1}, '5': {'mean': 2, 'offset': 1}}}",
     "1 18446744073709551615:3 3000000000:9 5:2;2 4294967293:1;"},
};

START_TEST(a_schema_may_have_the_most_features)
{
    g_autoptr(fps_tabular_schema) schema = parse_schema(wide_schemas[_i].schema, NULL);
    ck_assert_uint_eq(fps_tabular_feature_count(schema), FPS_MAX_FEATURES);
    g_autoptr(app_runner) run = prepared(
        "a.svm", "1 5:2 3000000000:9 18446744073709551615:3\n0 4294967293:1\n", NULL, USUAL);
    g_autoptr(fps_source) source = fps_source_open(&run->job->input, &run->resources, NULL);
    struct answers answers = {schema, ""};
    g_autoptr(GError) error = NULL;
    assert_ok(fps_tabular_scan(source, schema, append_batch, &answers, &error), error);
    ck_assert_str_eq(answers.text, wide_schemas[_i].expected);
}
END_TEST

START_TEST(a_unit_has_each_feature_once_in_any_order)
{
    static const struct {
        uint32_t features[3];
        bool is_valid;
    } cases[] = {{{0, 1U << 31, UINT32_MAX - 2}, true},
                 {{UINT32_MAX - 2, FPS_NO_FEATURE, 0}, true},
                 {{FPS_NO_FEATURE, 3, FPS_NO_FEATURE}, true},
                 {{0, 1, UINT32_MAX - 1}, false},
                 {{3, FPS_NO_FEATURE, 3}, false},
                 {{1U << 31, 0, 1U << 31}, false}};
    g_autoptr(GBytes) unit = fps_examples_pack(&(struct fps_examples){
        1, 0, 3, cases[_i].features, (double[]){1}, .values = (float[]){1, 2, 3}});
    ck_assert(fps_examples_check(g_bytes_get_data(unit, NULL), g_bytes_get_size(unit),
                                 FPS_MAX_FEATURES, 2, NULL) == cases[_i].is_valid);
}
END_TEST

START_TEST(the_number_of_units_follows_the_records)
{
    static const struct {
        uint64_t records, width, features, light_units, other_units;
    } cases[] = {{100, 10, 10, 3, 3},
                 {30000, 14, 123, 8, 64},
                 {60000, 784, 784, 64, 64},
                 {1 << 20, 32, 32, 256, 64},
                 {1 << 20, 32, 1 << 13, 128, 64},
                 {1 << 18, 512, 512, 256, 128},
                 {1 << 25, 32, 32, 4096, 1024},
                 {1 << 25, 32, 1 << 30, 1024, 1024},
                 {1 << 28, 32, 32, 8192, 8192}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        uint64_t records = cases[i].records, entries = records * cases[i].width,
                 features = cases[i].features;
        ck_assert_uint_eq(fps_round_robin_unit_count(0, records, entries, features, true),
                          cases[i].light_units);
        ck_assert_uint_eq(fps_round_robin_unit_count(0, records, entries, features, false),
                          cases[i].other_units);
        ck_assert_uint_eq(fps_round_robin_unit_count(7, records, entries, features, true), 7);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("tabular");
    TCase *tcase = test_case(suite, "tabular");
    tcase_add_loop_test(tcase, idx_is_read_or_refused, 0, 2 * G_N_ELEMENTS(idx_files));
    tcase_add_loop_test(tcase, records_to_predict_are_matched_to_the_model, 0,
                        G_N_ELEMENTS(queries));
    tcase_add_loop_test(tcase, units_do_not_depend_on_threads_or_memory, 0, 2);
    tcase_add_test(tcase, records_to_predict_may_have_other_ids);
    tcase_add_test(tcase, a_very_wide_table_is_read);
    tcase_add_test(tcase, a_column_of_names_is_refused_however_long_the_lines);
    tcase_add_test(tcase, the_plan_says_what_was_decided);
    tcase_add_loop_test(tcase, a_damaged_schema_is_refused, 0, G_N_ELEMENTS(damaged_schemas));
    tcase_add_loop_test(tcase, a_schema_may_have_the_most_features, 0, G_N_ELEMENTS(wide_schemas));
    tcase_add_loop_test(tcase, a_unit_has_each_feature_once_in_any_order, 0, 6);
    tcase_add_test(tcase, the_number_of_units_follows_the_records);
    return suite;
}
