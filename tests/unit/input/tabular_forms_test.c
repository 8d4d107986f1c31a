/* Tests CSV and LIBSVM files as people save them: each gives the clean file's records, or one error
 * message. */
#include "tests/support/data/tabular.h"

/* The test cases below leave out the members that they do not need. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

struct example {
    const char *text;
    const char *expected;     /* as for assert_records */
    const char *input, *more; /* settings */
    const char *test;         /* the text of test.path */
};

#define CLEAN "a,b,kind\n1,2.5,cat\n3,0,dog\n"
#define READ "cat a:1 b:2.5 | dog a:3"
#define UNNAMED "cat 1:1 2:2.5 | dog 1:3"
#define TEN(text) text text text text text text text text text text

static const struct example csv_examples[] = {
    {CLEAN, READ},
    {"1,2.5,cat\n3,0,dog", UNNAMED},
    {"\xef\xbb\xbf\"a\",\"b\",\"kind\"\r\n\"1\",\"2.5\",\"cat\"\r\n3,0,dog\r\n\r\n,,\r\n", READ},
    {"a\tb\tkind\n1\t2.5\tcat\n3\t0\tdog\n", READ},
    {"a  b    kind\n1  2.5  cat\n3  0    dog\n", READ},
    {"a, b, kind,\n1, 2.5, cat,\n3, 0, dog,\n", READ},
    {"a,b,kind\n1,2.5,cat,\n3,0,dog,\n", READ},
    {"a,b,kind\n1,2.5,cat\na,b,kind\n3,0,dog\n", READ},
    {"a,c,kind\n1,x,cat\na,c,kind\n3,x,dog\n", "cat a:1 c=x:1 | dog a:3 c=x:1"},
    {"# made today\na,b,kind\n1,2.5,cat\n# note\n3,0,dog\n", READ},

    /* Excel */
    {"a;b;kind\n1;2,5;cat\n3;0;dog\n", READ},
    {"sep=;\r\n1;2,5;cat\r\n3;0;dog\r\n", UNNAMED},
    {"Animals;;\n;;\na;b;kind\n1;2,5;cat\n3;0;dog\n", READ},
    {"Made,today,,\na,b,c,kind\n1,2.5,0,cat\n3,0,0,dog\n", READ},
    {"a;y\n1;1,0\n2;2,5\n3;1\n", "1 a:1 | 2.5 a:2 | 1 a:3"},
    {"a,label\nTRUE,TRUE\nFalse,FALSE\nTrue,True\n",
     "TRUE a=true:1 | FALSE a=false:1 | TRUE a=true:1"},
    {"a,y\n1,0\n#N/A,1\n2,1\n", "0 a:1 | 1 a=:1 | 1 a:2"},
    {"a,y\n#ff0000,0\n#00ff00,1\n", "0 a=#ff0000:1 | 1 a=#00ff00:1"},
    {"a,y\n\"1,234.5\",0\n\"2,000.5\",1\n", "0 a:1234.5 | 1 a:2000.5"},
    {"a;y\n1 234,5;0\n2 000,5;1\n", "0 a:1234.5 | 1 a:2000.5"},
    {"a,y\n$5,0\n€7,1\n", "!1:3: \"€7\" is not in the unit \"$\""},
    {"5%,0\n7%,1\n", "0 1:0.05 | 1 1:0.07"},
    {"a,y\n5%,0\n7%,1\n", "0 a=5%:1 | 1 a=7%:1", "'columns': {'categorical': 'a'}"},
    {"a;y\n1,234;0\n2;1\n", "!1:2: \"1,234\" could have a decimal mark"},
    {"a,y\n1,5,0\n1,7,1\n", "!1:2: \"0\" makes more than the 2 fields"},

    /* pandas, R and NumPy */
    {",a,b,kind\n0,1,2.5,cat\n1,3,0.0,dog\n", READ},
    {",Unnamed: 0,a,b,kind\n0,0,1,2.5,cat\n1,1,3,0.0,dog\n", READ},
    {",OrderId,a,b,kind\n0,70,1,2.5,cat\n1,71,3,0.0,dog\n", READ},
    {"index,a,b,kind\n0,1,2.5,cat\n1,3,0.0,dog\n", READ},
    {"0,1,2\n1,2.5,cat\n3,0.0,dog\n", "cat 0:1 1:2.5 | dog 0:3"},
    {",0,1,2\n0,1,2.5,cat\n1,3,0.0,dog\n", "cat 0:1 1:2.5 | dog 0:3"},
    {"0,1,2,kind\n1,2.5,0,cat\n3,0.0,0,dog\n", "cat 0:1 1:2.5 | dog 0:3"},
    {"0,1,2\n3,4,5\n", "2 2:1 | 5 1:3 2:4"},
    {"1,2,3,4,5\n5,4,3,2,1\n", "!1:1: \"1,2,3,4,5\" could be a header or a record"},
    {"\"\",\"a\",\"b\",\"kind\"\n\"1\",1,2.5,\"cat\"\n\"2\",3,0,\"dog\"\n", READ},
    {"\"a\" \"b\" \"kind\"\n\"1\" 1 2.5 \"cat\"\n\"2\" 3 0 \"dog\"\n", READ},
    {"# a,b,y\n1.0e+00,2.5e+00,0.000e+00\n3.0e+00,0.0e+00,1.000e+00\n", "0 a:1 b:2.5 | 1 a:3"},
    {"1.0e+00 0.000e+00\n3.0e+00 1.000e+00\n", "0 1:1 | 1 1:3"},

    /* Ambiguous headers */
    {"1,Target,0\n2,Aldi,1\n", "0 1:1 2=Target:1 | 1 1:2 2=Aldi:1"},
    {"1,target\n2,decoy\n3,target\n", "target 1:1 | decoy 1:2 | target 1:3"},
    {"label,400,410\ncat,1,2\ndog,3,4\n", "cat 400:1 410:2 | dog 400:3 410:4"},
    {"2019,2020,kind\n" TEN("1,2,cat\n3,4,dog\n"), "!1:1: \"kind\" is unlike the words below it"},
    {"x,5,0\n1,2,1\n3,4,0\n", "!1:1: \"x\" is not a number (column 1), but the rest"},
    {"x,5,0\n1,2,1\n3,4,0\n", "1 5:2 x:1 | 0 5:4 x:3", "'header': true"},
    {CLEAN, "!1:1: \"a\" is not a number", "'header': false"},

    /* Column roles */
    {"Label,a,b\ncat,1,2.5\ndog,3,0\n", READ},
    {"a,kind,b\n1,cat,2.5\n3,dog,0\n", READ, "'columns': {'label': 'KIND'}"},
    {"a,ID,b,kind\n1,7,2.5,cat\n3,8,0,dog\n", READ},
    {"PAID,y\n1,0\n2,1\n", "0 PAID:1 | 1 PAID:2"},
    {"a,x,b,kind\n1,7,2.5,cat\n3,8,0,dog\n", READ, "'columns': {'ignore': 2}"},
    {"a,x,b,kind\n1,7,2.5,cat\n3,8,0,dog\n", READ, "'columns': {'features': ['a', 'b']}"},
    {"Title\n" CLEAN, "!1:2: no column is named \"z\"", "'columns': {'label': 'z'}"},
    {CLEAN, "!column 1 has another role", "'columns': {'label': 1, 'ignore': 'a'}"},
    {"a,A,y\n1,2,0\n", "!columns 1 and 2 are both named"},
    {",a,y\n0,1,0\n1,2,1\n", "!no column is named \"\"", "'categories': {'': ['x']}"},
    {CLEAN, "!input.columns.user: does not apply", "'columns': {'user': 1}"},

    /* Cells */
    {"a,c,y\n1,red,0\n,,1\n", "0 a:1 c=red:1 | 1 a=:1 c=:1"},
    {"a,y\n1,0\n-9,1\n", "0 a:1 | 1 a=:1", "'missing': -9"},
    {"a,y\n1,0\nNA,1\n", "0 a:1 | 1 a=:1"},
    {"a,y\n1,0\n2,NA\n", "!1:3: \"NA\" is a missing label"},
    {"a,y\n1,EU\n2,NA\n", "EU a:1 | NA a:2 | test NA a:3", "'classes': ['EU', 'NA']",
     .test = "3,NA\n"},
    {"a,y\n1,0\n2,\n", "!1:3: \"2,\" has no label"},
    {"a,y\n1,0\n1e39,1\n", "!1:3: \"1e39\" is too large"},
    {"a,y\n3.0,0\n3,1\n", "0 a=3:1 | 1 a=3:1", "'columns': {'categorical': 1}"},
    {"a,y\n\"x,\n\"\"y\",0\nz,1\n", "0 a=x,\n\"y:1 | 1 a=z:1"},
    {"a,y\nS,0\nL,1\n", "!1:3: \"L\" is not in input.categories", "'categories': {'a': ['S']}"},
    {CLEAN, "!1:3: \"dog\" is not in input.classes", "'classes': ['cat', 'cow']"},
    {"a,c,y\n1,x,0\n4,x,1\n", "0 a:0.5 c=x:1 | 1 a:2 c=x:1", "'scale': 0.5"},
    {CLEAN "4,cow\n", "!1:4: \"4,cow\" has 2 fields, and other lines have 3"},
    {CLEAN "4,cow\n5,x,cow\n", READ, "'on_error': 'skip'"},
    {"a;y\n1;0,5\n2;7\n", "0.5 a:1 | 7 a:2", NULL, SQUARED},
    {CLEAN, "!1:2: \"cat\" is not a number", NULL, SQUARED},
    {CLEAN, "!input.classes: does not apply", "'classes': ['a', 'b']",
     "'params': {'loss': 'squared', 'classify': false}"},
    {"a,y\n1,0\n2,0\n", "!every training record has the class \"0\""},
    {"a,y\n", "!no records"},

    /* Several files, and test sets */
    {"a,b,kind\n1,2.5,cat\n" NEXT_FILE "KIND;b;a\ndog;0;3\n", READ},
    {"a,b,kind\n1,2.5,cat\n" NEXT_FILE "\n" NEXT_FILE "3,0,dog\n", READ},
    {"a,b,kind\n" NEXT_FILE "1,2.5,cat\n3,0,dog\n", READ},
    {CLEAN NEXT_FILE "a,kind\n1,cat\n", "!2:1: no column is named \"b\""},
    {CLEAN, READ " | test dog a:7 b:6 | test ? a:1", .test = "kind,b,z,a\ndog,6,1,7\ncow,0,1,1\n"},
    {CLEAN, "!test: ", .test = "a,b\n1,2\n"},
    {"c,y\nx,0\nnew,2\nz,1\n", "0 c=x:1 | 1 c=z:1 | test ?", NULL, "'test': {'holdout_every': 2}"},
};

static const struct example libsvm_examples[] = {
    {"+1 1:0.5 3:1\n-1 2:1\n", "+1 1:0.5 3:1 | -1 2:1"},
    {"\xef\xbb\xbf# note\r\n1\t3:1  1:.5 \r\n\r\n0 2:1e0", "1 1:0.5 3:1 | 0 2:1"},
    {"1 qid:7 1:2 # doc 5:5\n0 qid:7 2:1#doc 6:1\n1 #doc\n", "1 1:2 | 0 2:1 | 1"},
    {"spam 0:1\nham\n", "spam 0:1 | ham"},
    {"1 1:1\n1.0 1:2\n0 1:0\n", "1 1:1 | 1 1:2 | 0"},
    {"1 3000000:1\n0 18446744073709551615:2\n", "1 3000000:1 | 0 18446744073709551615:2"},
    {"1 18446744073709551615:1 18446744073709551614:2 4294967296:3\n0 4294967295:1 999999999:2\n",
     "1 18446744073709551614:2 18446744073709551615:1 4294967296:3 | 0 4294967295:1 999999999:2"},
    {"1 1:1\n0 18446744073709551616:1\n", "!has an index that is not a whole number"},
    {"1 1:1\n0 18446744073709551615:1 18446744073709551615:1\n", "!is there twice"},
    {"0.5 1:4\n" NEXT_FILE "7 2:2\n", "0.5 1:2 | 7 2:1", "'scale': 0.5", SQUARED},
    {"1 1:1\n0 2:1\n", "1 1:1 | 0 2:1 | test 0 2:3", .test = "0 9:1 2:3\n"},
    {"1 1:1\n0 x\n0 2:1\n", "1 1:1 | 0 2:1", "'on_error': 'skip'"},
    {"1 1:1\n0 2:1 2:3\n", "!1:2: the index 2 is there twice"},
    {"1 1:1\n0 2:\n", "!1:2: \"2:\" has a value that is not a number"},
    {"1 1:nan\n", "!1:1: \"1:nan\" has a value that is not a number"},
    {"1 1:1e39\n", "!1:1: \"1:1e39\" has a value that is too large"},
    {"1 -1:1\n", "!1:1: \"-1:1\" has an index that is not"},
    {"1,2 1:1\n", "!1:1: \"1,2\" is a list of labels"},
    {"1:1 2:1\n", "!1:1: \"1:1\" stands where the label should"},
    {CLEAN, "!set input.format to \"csv\""},
    {"1\n0\n", "!no training record has a feature"},
    {"1 1:1\n", "!input.header: does not apply", "'header': true"},
    {"1 1:1\n", "!input.missing: does not apply", "'missing': 'NA'"},
    {"1 1:1\n", "!input.columns.label: does not apply", "'columns': {'label': 1}"},
    {"1 1:1\n", "!input.categories: does not apply", "'categories': {'1': ['a']}"},
};

static void check_example(const char *format, const struct example *example)
{
    const char *input = test_format(
        "'format': '%s', 'path': '%s'%s%s", format, write_files("input", example->text),
        example->input != NULL ? ", " : "", example->input != NULL ? example->input : "");
    const char *more = example->test != NULL ? test_format("'test': {'path': '%s'}",
                                                           write_files("test", example->test))
                                             : example->more;
    g_autoptr(GError) error = NULL;
    g_autoptr(app_runner) run = tabular_job(input, more, &error);
    g_autoptr(fps_tabular_schema) schema =
        run != NULL && tabular_prepare(run, &error) ? tabular_schema(run) : NULL;
    assert_records(schema != NULL ? show_unit(app_runner_unit(run, 0), schema) : NULL, error,
                   example->expected);
}

START_TEST(csv_is_read_or_refused)
{
    check_example("csv", &csv_examples[_i]);
}
END_TEST

START_TEST(libsvm_is_read_or_refused)
{
    check_example("libsvm", &libsvm_examples[_i]);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("tabular forms");
    TCase *tcase = test_case(suite, "forms");
    tcase_add_loop_test(tcase, csv_is_read_or_refused, 0, G_N_ELEMENTS(csv_examples));
    tcase_add_loop_test(tcase, libsvm_is_read_or_refused, 0, G_N_ELEMENTS(libsvm_examples));
    return suite;
}
