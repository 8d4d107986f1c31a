/* Tests the ways in which people write a graph: each is read correctly, or refused with the
 * cause. */
#include "tests/unit/input/graph_fixture.h"

struct example {
    const char *text;
    const char *expected; /* the arcs, or a part of the error message */
    struct read_options options;
};

#define WEIGHTED .graph.weighted = true
#define UNDIRECTED .graph.undirected = {.is_set = true, .value = 1}
#define MTX .settings = "'format': 'mtx'"
#define ADJACENCY .settings = "'format': 'adjacency'"
#define RING "1 2\n2 3\n3 4\n4 5\n5 6\n6 7\n7 8\n8 1\n"
#define RING_ARCS "1>2 2>3 3>4 4>5 5>6 6>7 7>8 8>1"
#define BANNER "%%MatrixMarket matrix coordinate "

static const char *const spellings[] = {
    "1 2\n2 3\n3 1\n",
    "3 1\n2 3\n1 2",
    "\ufeff1 2\r\n\r\n2 3\r\n3 1\r\n",
    "1 2\r2 3\r3 1\r",
    "# A graph, with \"notes\n# FromNodeId\tToNodeId\n1\t2\n% more\n2\t3\n3\t1\n",
    "  1   2 \n2\t3\n3 \t 1 # last\n",
    "1\t\t2\n2\t3\n3\t\t1\n",
    "1, 2,\n2 ,3,\n3,\u00a01\u00a0,\n",
    "1::2::9\n2::3::9\n3::1::9\n",
    "1|2\n2|3\n3|1\n",
    "1;2;0,5\n2;3;1,5\n3;1;2\n",
    "1 2 {'a': 1, 'b': 2}\n2 3 {}\n3 1\n",
    "\"1\",\"2\",\"a\nb\"\n2,3,\"x,\"\"y\"\"\"\n3,1,z\n",
    "SOURCE,Target\n1,2\n2,3\n3,1\n",
    "to,from\n2,1\n3,2\n1,3\n",
    "# dst src\n2 1\n3 2\n1 3\n",
    "alice bob\n1 2\n2 3\n3 1\n",
    "edge,u,v\n7,1,2\n8,2,3\n9,3,1\n",
    ",a,b\n0,1,2\n1,2,3\n2,3,1\n",
    "Links from A to B\n1 2\n2 3\n3 1\n",
    "Links, 2024,\n,,\n,source,target\n,1,2\n,,\n,2,3\n,3,1\n",
    "source,target\n1,2\n\ufeffsource,target\n2,3\n3,1\n",
};

START_TEST(every_spelling_gives_the_clean_graph)
{
    struct read_result read_result = read_text(spellings[_i], (struct read_options){0});
    assert_arcs(read_result, "1>2 2>3 3>1");
    ck_assert_str_eq(read_result.ids, "1 2 3");
    ck_assert_uint_eq(read_result.read, 3);
}
END_TEST

static const struct example readable[] = {
    {"alice bob\ncarol dave\n", "alice>bob carol>dave", {0}},
    {"node1 node2\nnode3 node4\n", "node1>node2 node3>node4", {0}},
    {"source,target\nalice,bob\n", "alice>bob", {0}},
    {"My graph\nsource target\nalice bob\n", "alice>bob", {0}},
    {"alice bob\nbob carol\n1 2\n", "1>2 bob>carol alice>bob", {0}},
    {"x,y,z\na,b,1\nc,d,2\n", "a>b c>d", {0}},
    {"x 1\n1 2\n", "1>2 x>1", {0}},
    {"New York,Los Angeles\nRome,Oslo\n", "Rome>Oslo New York>Los Angeles", {0}},
    {"Doe, J\tRoe, A\n\"Al\" Y\tb\n", "\"Al\" Y>b Doe, J>Roe, A", {0}},
    {"\"New York\" Oslo\n", "New York>Oslo", {0}},
    {"\"a,\"\"b\"\"\",\"c\nd\"\n", "a,\"b\">c\nd", {0}},
    {"source,target\n#tag,a\n", "#tag>a", {0}},
    {"7 007\n7 7\n7 7\n0 18446744073709551616\n", "0>18446744073709551616 7>7 7>7 7>007", {0}},
    {"1 2\n2 2\n", "1>2 2>1 2>2", {UNDIRECTED}},
    {"1 2 .5\n2 3 1e3\n", "1>2:0.5 2>1:0.5 2>3:1000 3>2:1000", {WEIGHTED, UNDIRECTED}},
    {"a;b;0,5\nc;d;1,250\n", "a>b:0.5 c>d:1.25", {WEIGHTED}},
    {"Source,Target,Type,Weight\na,b,Directed,2\n", "a>b:2", {WEIGHTED}},
    {"u v\nw x\n", "u>v w>x", {.settings = "'header': false"}},
    {"p q\nw x\n", "w>x", {.settings = "'header': true"}},
    {"# p q\n1 2\n", "1>2", {.settings = "'header': true"}},
    {"a|b,c\n", "a|b>c", {.settings = "'separator': ','"}},
    {"// c\n#a b\n", "#a>b", {.settings = "'comment': '//'"}},
    {"%a b\n", "%a>b", {.settings = "'comment': []"}},
    {"p,é\na,b\n", "b>a", {.settings = "'columns': {'source': 'É', 'target': 'P'}"}},
    {"9 1 2\n", "2>1", {.settings = "'columns': {'source': 3, 'target': 2}"}},
    {BANNER "pattern symmetric\n% c\n3 3 2\n2 1\n3 3\n", "1>2:1 2>1:1 3>3:1", {MTX, WEIGHTED}},
    {BANNER "pattern symmetric\n2 2 1\n2 1\n", "1>2 2>1", {MTX, UNDIRECTED}},
    {BANNER "REAL General\r\n2 2 1\r\n1 2 2.5e-1", "1>2:0.25", {MTX, WEIGHTED}},
    {"1 2 3\n2\t3\n", "1>2 1>3 2>3", {ADJACENCY}},
    {RING "x y\n", RING_ARCS " x>y", {.settings = "'format': 'adjacency', 'separator': ' '"}},
    {RING "x 1 2\n", RING_ARCS " x>1 x>2", {ADJACENCY}},
    {RING "(8 rows)\n", RING_ARCS, {.settings = "'format': 'adjacency', 'on_error': 'skip'"}},
    {"node neighbours\n1: 2 3\n2:\n", "1>2 1>3", {ADJACENCY}},
    {"a,New York,NA,c\nc,,,\n",
     "a>c a>New York",
     {.settings = "'format': 'adjacency', 'missing': 'NA'"}},
};

START_TEST(a_variant_is_read_as_it_was_meant)
{
    assert_arcs(read_text(readable[_i].text, readable[_i].options), readable[_i].expected);
}
END_TEST

static const struct example refused[] = {
    {"u v\nw x\n", "g.txt:1: \"u v\" could be a header or a record; set input.header", {0}},

    {"from to\nto be\n", "set input.header", {0}},

    {"a|b,c|d\n", "set input.separator", {0}},
    {"a b 0,5\nc d 1,5\n", "set input.separator", {WEIGHTED}},
    {"id,who,target\n1,2,3\n", "set input.columns.source", {0}},
    {"from to\n1 a b\n2 b c\n", "row numbers", {0}},
    {"a b\nNew York Oslo\nc d\n", "g.txt:2: \"Oslo\" makes more than the 2 fields", {0}},
    {"New York Oslo\na b\nRome Los Angeles\n", "g.txt:1: \"Oslo\" makes more", {0}},
    {"source,target,weight\n1,2,0,5\n1,2,1\n", "g.txt:2: \"5\" makes more", {WEIGHTED}},
    {"1\t2\t1,250\n", "thousands separator", {WEIGHTED}},
    {"1 2 1\n\n1 3 4.5x\n", "g.txt:3: \"4.5x\" is not a number (column 3, weight)", {WEIGHTED}},
    {"1 2 nan\n", "\"nan\" is not a number", {WEIGHTED}},
    {"1 2 -1\n", "is negative", {WEIGHTED}},
    {"1 2 1e39\n", "32-bit float", {WEIGHTED}},
    {"1 2\n", "has no weight (column 3)", {WEIGHTED}},
    {"1 2\n3\n", "g.txt:2: \"3\" has no target (column 2)", {0}},
    {"1\t2\t3\n1\t\t3\n4\t5\t6\n", "has no target", {0}},
    {"1,2\n3,NA\n", "has no target", {.settings = "'missing': ['NA']"}},
    {"a,b\n\"c,d\ne,f\n", "g.txt:2: \"\"c\" opens a quote", {0}},
    {"1 2\n3 4\r5 6\n", "lone carriage return", {0}},
    {"1 2\n3 4\n\r5 6\n", "g.txt:3: \"\r\" ends with a lone carriage return", {0}},
    {"a b\ncaf\xe9 b\n", "g.txt:2: byte 0xe9 after \"caf\" is not UTF-8", {0}},
    {"\xff\xfex", "UTF-16", {0}},
    {"", "g.txt: no records", {0}},
    {"# nothing\nsource,target\n", "no records", {0}},
    {"1\n", "no record is good", {.settings = "'on_error': 'skip'"}},
    {"src,dest\n1,2\n", "did you mean \"dest\"?", {.settings = "'columns': {'target': 'dset'}"}},
    {"1 2\n", "another role", {.settings = "'columns': {'source': 1, 'target': 1}"}},
    {"1 2 3\n", "params.weighted", {.settings = "'columns': {'weight': 3}"}},
    {"1 2\n", "input.columns.source: expected", {.settings = "'columns': {'source': 0}"}},
    {"1 2\n", "input.header: does not apply", {.settings = "'format': 'mtx', 'header': false"}},
    {"1 2\n",
     "input.columns: does not apply",
     {.settings = "'format': 'adjacency', 'columns': {'source': 1}"}},
    {"1 2\n", "params.weighted: does not apply", {ADJACENCY, WEIGHTED}},
    {"1\t2,3\n2\t1,3\n", "looks like a list", {ADJACENCY}},
    {RING "Exported on Monday\n", "g.txt:9: \"Exported on Monday\" has words", {ADJACENCY}},
    {RING "Total: 8\n", "set input.separator if they are ids", {ADJACENCY}},
    {"```\n" RING "```\n", "g.txt:1: \"```\" has words", {ADJACENCY}},
    {RING "Exported on Monday\n", "g.txt:9: \"Monday\" makes more than the 2 fields", {0}},
    {RING "8 rows selected\n", "g.txt:9: \"selected\" makes more than the 2 fields", {0}},
    {"1 2\n", "%%MatrixMarket", {MTX}},
    {BANNER "real general\n2 2 1\n1 2 3\n", "input.format", {0}},
    {BANNER "complex general\n1 1 1\n1 1 1 1\n", "not \"complex\"", {MTX}},
    {BANNER "pattern general\n2 3 1\n1 1\n", "square", {MTX}},
    {BANNER "pattern general\n2 2 2\n1 1\n", "g.txt:2: the header declares 2 entries", {MTX}},
    {BANNER "pattern general\n2 2 1\n1 3\n", "g.txt:3: \"3\" is not an index from 1 to 2", {MTX}},
    {BANNER "pattern general\n2 2 1\n0 1\n", "\"0\" is not an index", {MTX}},
    {BANNER "pattern general\n5000000000 5000000000 1\n1 1\n", "can hold at most", {MTX}},
};

START_TEST(an_ambiguous_or_bad_file_is_refused_with_the_cause)
{
    assert_refused(read_text(refused[_i].text, refused[_i].options), refused[_i].expected);
}
END_TEST

START_TEST(vertices_without_arcs_exist)
{
    ck_assert_str_eq(
        read_text(BANNER "pattern general\n4 4 1\n1 2\n", (struct read_options){MTX}).ids,
        "1 2 3 4");
    ck_assert_str_eq(read_text("b a\nlone\n", (struct read_options){ADJACENCY}).ids, "a b lone");
}
END_TEST

START_TEST(notes_say_what_was_decided)
{
    struct read_result read_result =
        read_text("Title\n# c\nto;from;w;x\n1;2;0,5;9\n3;4;oops;9\n",
                  (struct read_options){.settings = "'on_error': 'skip'", WEIGHTED});
    ck_assert_str_eq(read_result.notes,
                     "fields separated by semicolons, with decimal commas\n"
                     "1 title line skipped\n"
                     "edges are directed\n"
                     "a header: source in column 2 (\"from\"), target in column 1 (\"to\"), "
                     "weight in column 3 (\"w\"); 1 other column ignored\n"
                     "1 comment line skipped\n"
                     "1 bad record skipped\n"
                     "the first bad record is on line 5: "
                     "\"oops\" is not a number (column 3, weight)\n");
    ck_assert_str_eq(read_result.ids, "1 2");
    ck_assert(read_result.read == 1 && read_result.skipped == 1);
}
END_TEST

START_TEST(suspicious_ids_are_pointed_out)
{
    assert_contains(read_text("1 2\n3 4\nTotal 2\n", (struct read_options){0}).notes, "\"Total\"");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("input forms");
    TCase *forms = test_case(suite, "forms");
    tcase_add_loop_test(forms, every_spelling_gives_the_clean_graph, 0, G_N_ELEMENTS(spellings));
    tcase_add_loop_test(forms, a_variant_is_read_as_it_was_meant, 0, G_N_ELEMENTS(readable));
    tcase_add_loop_test(forms, an_ambiguous_or_bad_file_is_refused_with_the_cause, 0,
                        G_N_ELEMENTS(refused));
    tcase_add_test(forms, vertices_without_arcs_exist);
    tcase_add_test(forms, notes_say_what_was_decided);
    tcase_add_test(forms, suspicious_ids_are_pointed_out);
    return suite;
}
