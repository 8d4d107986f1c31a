/* Tests that no record passes for a comment or a title, and that each skipped line is counted. */
#include "tests/unit/input/readings.h"

#define PETS "cat cm:30 kg:4 | dog cm:55 kg:20 | cat cm:25 kg:3"
#define LABEL_ROWS "cat,4,30\ndog,20,55\ncat,3,25\n"
#define PET_ROWS "4,30,cat\n20,55,dog\n3,25,cat\n"

static const struct reading marked[] = {
    {EDGES, "go,7\n#rust,7\n%c,8\n", "%c>8 go>7 #rust>7"},
    {EDGES, "#rust,7\n#go,7\n#zig,8\n", "#go>7 #zig>8 #rust>7"},
    {EDGES, "ann bo\n#cy bo\nbo di\n", "bo>di #cy>bo ann>bo"},
    {WEIGHTED, "#rust,go,2\ngo,zig,3\n", "go>zig:3 #rust>go:2"},
    {RATINGS, "ann,tea,4\n#1fan,tea,5\nbo,jam,2\n", "ann>tea:4 #1fan>tea:5 bo>jam:2"},
    {TABLE, "tag,n,y\n#sale,7,p\nnews,2,q\n%off,3,p\n",
     "p n:7 tag=#sale:1 | q n:2 tag=news:1 | p n:3 tag=%off:1"},
    {TABLE, "x,label\nwe won it,p\n# of the year,q\nwe lost it,q\n",
     "p x=it:1 x=we:1 x=won:1 | q x=of:1 x=the:1 x=year:1 | q x=it:1 x=lost:1 x=we:1"},
    {EDGES, "#my graph\nann bo\nbo cy\n", "bo>cy #my>graph ann>bo", "'comment': []",
     "input.comment"},
};
READINGS_TEST(a_marked_line_with_the_shape_of_a_record_is_a_record, marked)

#define COMMENTS(count) .decided = "\n" count " skipped\n"

static const struct reading comments[] = {
    {EDGES, "go,7\n# rust,7\n% c,8\nzig,8\n", "go>7 zig>8", COMMENTS("2 comment lines")},
    {EDGES, "1,7\n#12,7\n3,8\n", "1>7 3>8", COMMENTS("1 comment line")},
    {EDGES, "go,7\n#todo\n#see,notes\nzig,8\n", "go>7 zig>8", COMMENTS("2 comment lines")},
    {EDGES, "go,7\n#rust,7\nzig,8\n", "go>7 zig>8", "'comment': '#'", COMMENTS("1 comment line")},
    {EDGES, "#my graph\nann bo\nbo cy\n", "bo>cy ann>bo", "'comment': '#'", "input.comment",
     COMMENTS("1 comment line")},
    {EDGES, "# roads\n# from to\n1 2\n# end\n" NEXT_FILE "% more\n2 3\n", "1>2 2>3",
     COMMENTS("3 comment lines")},
    {RATINGS, "# export\nann,tea,4\n# bo,tea,5\ncy,jam,2\n", "ann>tea:4 cy>jam:2",
     COMMENTS("2 comment lines")},
    {TABLE, "# weighed in May\nkg,cm,pet\n#9,40,dog\n" PET_ROWS "# end\n", PETS,
     COMMENTS("3 comment lines")},
    {EDGES, "#part 1\n1 2\n#part 2\n2 3\n", "1>2 2>3", COMMENTS("2 comment lines")},
    {TABLE, "# label,kg,cm\n# ------\n" LABEL_ROWS, PETS, COMMENTS("1 comment line")},
    {TABLE, "# label,kg,cm\n# -,kilos,centimetres\n\n" LABEL_ROWS, PETS,
     COMMENTS("1 comment line")},
    {TABLE, "# Pets\n# Columns: label,kg,cm\n" LABEL_ROWS, PETS, COMMENTS("1 comment line")},
    {TABLE, "# Pets\n# label, kg, cm\ncat 4 30\ndog 20 55\ncat 3 25\n", PETS,
     COMMENTS("1 comment line")},
    {EDGES, "#Nodes: 3\n#Edges: 2\n1 2\n2 3\n", "1>2 2>3",
     .decided = "\n2 comment lines skipped\n"},
};
READINGS_TEST(comments_are_skipped_and_counted, comments)

static const struct reading headings[] = {
    {TABLE, "Pets of the clinic\nPrinted on Monday\n\nkg,cm,pet\n" PET_ROWS, PETS,
     .decided = "\n2 title lines skipped\n"},
    {TABLE, "Size,,Kind\nkg,cm,pet\n" PET_ROWS, PETS, .decided = "\n1 title line skipped\n"},
    {TABLE, "size,size,kind\nkg,cm,pet\n" PET_ROWS, PETS, .decided = "\n1 title line skipped\n"},
    {TABLE, "kg,cm,pet\n(kilos),(centimetres),\n" PET_ROWS, PETS,
     .decided = "\n1 title line skipped\n"},
    {TABLE, "kg,cm,pet\n4,30,cat\n,,\n20,55,dog\n,,\n3,25,cat\n", PETS,
     .decided = "\n2 empty rows skipped\n"},
    {TABLE, "kg,cm,pet\n4,30,cat\nkg,cm,pet\n20,55,dog\nkg,cm,pet\n3,25,cat\n", PETS,
     .decided = "\n2 repeated headers skipped\n"},
    {TABLE, "kg,cm,pet\n4,30,cat\n20,55\n20,55,dog\n3,25,cat\n", PETS, "'on_error': 'skip'",
     .decided = "\n1 bad record skipped\n"},
    {WEIGHTED, "Roads\nfrom,to,weight\ntown,town,km\n1,2,5\n2,3,7\n3,1,4\n", "1>2:5 2>3:7 3>1:4",
     .decided = "\n2 title lines skipped\n"},
    {TABLE, "Pets,,\n,,\n4,30,cat\n20,55,dog\n", "cat 1:4 2:30 | dog 1:20 2:55",
     .decided = "\n2 title lines skipped\n"},
    {EDGES, "from;to\n1;2\n;\n2;3\n", "1>2 2>3", .decided = "\n1 empty row skipped\n"},
    {RATINGS, "Who,What,Verdict\nuser,item,rating\n1,7,4\n2,7,5\n2,8,1\n", "1>7:4 2>7:5 2>8:1",
     .decided = "\n1 title line skipped\n"},
    {TABLE, "2019,2020,2021,2022\n4,30,5,0\n20,55,7,1\n",
     "0 2019:4 2020:30 2021:5 | 1 2019:20 2020:55 2021:7"},
    {TABLE, "2019,2020,2021,0\n1990,1995,1999,1\n",
     "0 1:2019 2:2020 3:2021 | 1 1:1990 2:1995 3:1999"},
    {TABLE, "firm,kg,y\na,4,1\nb,5,2\nTotal,9,3\n", "1 firm=a:1 kg:4 | 2 firm=b:1 kg:5",
     "'on_error': 'skip'", "a row of totals"},
    {TABLE, "firm,y\na,2\nTotal,1\n", "2 firm=a:1 | 1 firm=Total:1"},
    {TABLE, "op,y\nmin,2\nmax,3\nsum,4\n", "2 op=min:1 | 3 op=max:1 | 4 op=sum:1"},
};
READINGS_TEST(titles_further_headers_and_empty_rows_are_skipped_and_counted, headings)

/* The file has several blocks, which are read on two threads. */
START_TEST(records_and_skipped_lines_add_up_in_a_long_file)
{
    const char *lines = test_format("go,7\n#rust,7\n# %200s\n,\nsource,target\n", "a remark");
    struct outcome outcome = reading_try(
        &(struct reading){EDGES, test_format("source,target\n%s", repeat(lines, 12000))});
    ck_assert_pstr_eq(outcome.error, NULL);
    ck_assert_uint_eq(outcome.read, 24000);
    assert_contains(outcome.decisions, "\n12000 empty rows skipped\n12000 comment lines skipped\n"
                                       "12000 repeated headers skipped\n");
}
END_TEST

/* The late code has the table read again. */
START_TEST(a_second_pass_counts_no_line_twice)
{
    struct outcome outcome = reading_try(&(struct reading){
        TABLE,
        test_format("Post\nzip,n,y\n%s# late\n,,\n1,2\n01067,5,q\n", repeat("80331,5,p\n", 1100)),
        .input = "'on_error': 'skip'"});
    ck_assert_pstr_eq(outcome.error, NULL);
    ck_assert_uint_eq(outcome.read, 1101);
    ck_assert_str_eq(outcome.decisions,
                     "\n1 title line skipped\na header: label in column 3 (\"y\")\n"
                     "columns: 1 of numbers, 1 of categories (zip)\n"
                     "1 empty row skipped\n1 comment line skipped\n1 bad record skipped\n");
}
END_TEST

static const struct {
    const char *name, *text;
    const char *ids, *decided; /* of the rows of doc_topic.tsv */
} corpora[] = {
    {"d.csv", "id,text\na,red fox\nb,\nc,\"\"\nd,42\ne,red hen\n", "a b c d e",
     "3 documents without a word"},
    {"d.csv", "text\nred fox\n\"\"\nred hen\n", "1 2 3", "1 document without a word"},
    {"d.csv", "text\nred fox\n\nred hen\n\n", "1 2 3", "1 document without a word"},
    {"d.csv", "text,stars\nred fox,4\n,\nred hen,5\n", "1 2 3", "1 document without a word"},
    {"d.csv", "text,stars\nred fox,4\n#red hen,2\n# red owl,5\n", "1 2 3", ""},
    {"d.jsonl", "{\"text\": \"red fox\"}\n{\"text\": \"\"}\n{\"text\": null}\n{}\n", "1 2 3 4",
     "3 documents without a word"},
    {"d.txt", "red fox\n\n \n# red hen\n...\n", "1 4 5", "\n2 blank lines skipped"},
};

START_TEST(an_empty_document_keeps_its_row_or_is_counted)
{
    g_autofree char *job =
        g_strdup_printf("{'app': 'lda', 'iterations': 1, 'input': {'path': '%s'}, 'params': "
                        "{'topics': 2, 'min_documents': 1}}",
                        test_write(corpora[_i].name, corpora[_i].text));
    g_autoptr(GError) error = NULL;
    g_autoptr(app_runner) run = app_runner_new(g_strdelimit(job, "'", '"'), &error);
    assert_ok(run != NULL && app_runner_run(run, test_path("out"), &error), error);
    g_auto(GStrv) rows = g_strsplit(test_read(test_path("out/doc_topic.tsv")), "\n", -1);
    const char *ids = "";
    for (char **row = rows + 1; **row != '\0'; row++)
        ids = test_format("%s %.*s", ids, (int)strcspn(*row, "\t"), *row);
    ck_assert_str_eq(ids + 1, corpora[_i].ids);
    assert_contains(show_decisions(&run->builder->plan), corpora[_i].decided);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("dropped lines");
    TCase *tcase = test_case(suite, "lines");
    add_readings(tcase, a_marked_line_with_the_shape_of_a_record_is_a_record, marked);
    add_readings(tcase, comments_are_skipped_and_counted, comments);
    add_readings(tcase, titles_further_headers_and_empty_rows_are_skipped_and_counted, headings);
    tcase_add_test(tcase, records_and_skipped_lines_add_up_in_a_long_file);
    tcase_add_test(tcase, a_second_pass_counts_no_line_twice);
    tcase_add_loop_test(tcase, an_empty_document_keeps_its_row_or_is_counted, 0,
                        G_N_ELEMENTS(corpora));
    return suite;
}
