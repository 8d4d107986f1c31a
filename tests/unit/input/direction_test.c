/* Tests what a graph's file declares about itself: direction, two sides, and attributes. */
#include "tests/unit/input/readings.h"

#define PATH "4 5\n5 6\n"
#define ONE_WAY "4>5 5>6"
#define BOTH_WAYS "4>5 5>4 5>6 6>5"
#define DECLARED .decided = "\nedges are undirected, as the file declares\n"
#define DIRECTED .decided = "\nedges are directed\n"
#define JOB_SAYS(is_undirected) .undirected = {.is_set = true, .value = (is_undirected)}
#define MIXED "Source,Target,Type\n4,5,Directed\n5,6,Undirected\n"

static const struct reading comments[] = {
    {EDGES, "% sym unweighted\n% 2 3 3\n" PATH, BOTH_WAYS, DECLARED},
    {EDGES, "%sym\r\n4\t5\r\n5\t6\r\n", BOTH_WAYS, DECLARED},
    {EDGES, "# Undirected graph: roads.txt\n# FromNodeId\tToNodeId\n4\t5\n5\t6\n", BOTH_WAYS},
    {EDGES, "\ufeff# Roads of 2024\n# UNDIRECTED\nfrom,to\n4,5\n5,6\n", BOTH_WAYS, DECLARED},
    {EDGES, "# type: undirected\n" PATH, BOTH_WAYS, DECLARED},
    {EDGES, "# directed = false\n" PATH, BOTH_WAYS, DECLARED},
    {EDGES, "% sym\n4 4\n4 5\n", "4>4 4>5 5>4"},
    {EDGES, "% sym\n4 5\n" NEXT_FILE "5 6\n", BOTH_WAYS},
    {EDGES, "# undirected\n4 5 6\n", "4>5 4>6 5>4 6>4", "'format': 'adjacency'", DECLARED},
    {WEIGHTED, "% sym posweighted\n4 5 2\n5 6 0.5\n", "4>5:2 5>4:2 5>6:0.5 6>5:0.5", DECLARED},

    {EDGES, PATH, ONE_WAY, DIRECTED},
    {EDGES, "% asym unweighted\n" PATH, ONE_WAY, DIRECTED},
    {EDGES, "# Directed graph (each unordered pair is saved once)\n" PATH, ONE_WAY, DIRECTED},
    {EDGES, "# See roads.txt for the undirected version\n" PATH, ONE_WAY, DIRECTED},
    {EDGES, "# not undirected\n" PATH, ONE_WAY, DIRECTED},
    {EDGES, "# undirected: false\n" PATH, ONE_WAY, DIRECTED},
    {EDGES, "% symptoms and their causes\n" PATH, ONE_WAY, DIRECTED},
    {EDGES, "4 5\n# undirected from here on\n5 6\n", ONE_WAY, DIRECTED},
    {EDGES, "# Roads\n# This is an undirected graph\n" PATH, BOTH_WAYS, DECLARED},
    {EDGES, "# Roads (undirected)\n" PATH, BOTH_WAYS, DECLARED},
};
READINGS_TEST(only_a_leading_comment_that_declares_it_makes_a_graph_undirected, comments)

static const struct reading types[] = {
    {EDGES, "Source,Target,Type\n4,5,Undirected\n5,6,Undirected\n", BOTH_WAYS,
     .decided = "as its type says"},
    {EDGES, "Source,Target,Type\n4,5,Directed\n5,6,Directed\n", ONE_WAY},
    {EDGES, MIXED, "4>5 5>6 6>5"},
    {EDGES, "type;source;target\nUNDIRECTED;4;4\n;4;5\nundirected;5;6\n", "4>4 4>5 5>6 6>5"},
    {EDGES, "source,target,type\n4,5,friend\n5,6,cousin\n", ONE_WAY, DIRECTED},
    {EDGES, "source,target,remark\n4,5,undirected\n5,6,undirected\n", ONE_WAY, DIRECTED},
    {WEIGHTED, "Source,Target,Type,Id,Weight\n4,5,Undirected,0,2\n5,6,Directed,1,3\n",
     "4>5:2 5>4:2 5>6:3"},
};
READINGS_TEST(a_column_named_type_gives_each_edge_its_direction, types)

static const struct reading overridden[] = {
    {EDGES, "% sym\n" PATH, ONE_WAY, JOB_SAYS(false), .decided = "against the file"},
    {EDGES, "% sym\n" PATH, BOTH_WAYS, JOB_SAYS(true)},
    {EDGES, "% asym\n" PATH, BOTH_WAYS, JOB_SAYS(true), .decided = "\nedges are undirected\n"},
    {EDGES, MIXED, ONE_WAY, JOB_SAYS(false)},
    {EDGES, MIXED, BOTH_WAYS, JOB_SAYS(true)},
    {EDGES, "% bip\n1 1\n", "left:1>right:1", JOB_SAYS(false)},
};
READINGS_TEST(the_job_overrides_the_file, overridden)

static const struct reading sides[] = {
    {EDGES, "% bip unweighted\n1 1\n2 1\n",
     "left:1>right:1 left:2>right:1 right:1>left:1 right:1>left:2", .decided = "a bipartite graph"},
    {WEIGHTED, "% bip posweighted\n1 2 3\n" NEXT_FILE "2 1 4\n",
     "left:1>right:2:3 left:2>right:1:4 right:1>left:2:4 right:2>left:1:3"},
    {EDGES, "user,item\n1,2\n2,1\n", "user:1>item:2 user:2>item:1",
     .decided = "begin with \"user:\" or \"item:\""},
    {EDGES, "userId,movieId\n1,1\n2,1\n", "userId:1>movieId:1 userId:2>movieId:1"},
    {EDGES, "user,item\n1,50001\n2,50001\n", "1>50001 2>50001"},
    {EDGES, "user,item\nu1,i1\nu2,i1\n", "u1>i1 u2>i1"},
    {EDGES, "paper,author\n1,1\n2,1\n", "paper:1>author:1 paper:2>author:1"},
    {EDGES, "user1,user2\n1,2\n2,1\n", "1>2 2>1"},
    {EDGES, "# bipartite graphs are in another folder\n1 2\n2 1\n", "1>2 2>1"},
};
READINGS_TEST(the_two_sides_of_a_bipartite_graph_keep_their_ids_apart, sides)

static const struct reading attributes[] = {
    {WEIGHTED, "4 5 {'weight': 2}\n5 6 {'weight': 0.25}\n", "4>5:2 5>6:0.25"},
    {WEIGHTED, "4 5 {}\n5 6 {'weight': 3}\n", "4>5:1 5>6:3"},
    {WEIGHTED, "4\t5\t{'lanes': 4, 'weight': 3, 'toll': 9}\n", "4>5:3"},
    {WEIGHTED, "4 5 {'max_weight': 40}\n5 6 {'weight': 1e-3}\n", "4>5:1 5>6:0.001"},
    {WEIGHTED, "4,5,{'name': 'A 7', 'weight': 2}\n5,6,{'name': 'B', 'weight': 3}\n", "4>5:2 5>6:3"},
    {WEIGHTED, "a\tb\t{\"weight\": 2}\nb\tc\t{'weight': np.float64(0.5)}\n", "a>b:2 b>c:0.5"},
    {EDGES, "4 5 {'weight': 2}\n5 6 {'colour': 'dark red'}\n", ONE_WAY},
    {WEIGHTED, "4 5 {'weight': 2}\n5 6 {'weight': 'high'}\n", "!1:2: "},
    {WEIGHTED, "4 5 {'weight': -2}\n", "!is negative"},
    {WEIGHTED, "4 5 {}\n4 6 {'lanes': 4, 'weight': 9}\n5 6 {'lanes': 2, 'weight': 3}\n",
     "4>5:1 4>6:9 5>6:3"},
};
READINGS_TEST(a_weight_is_found_among_the_attributes_of_networkx, attributes)

static const char *ranks_of(const char *text, const char *params)
{
    g_autofree char *job =
        g_strdup_printf("{'app': 'pagerank', 'input': {'path': '%s'}, 'params': {%s}}",
                        test_write("g.txt", text), params);
    g_autoptr(GError) error = NULL;
    g_autoptr(app_runner) run = app_runner_new(g_strdelimit(job, "'", '"'), &error);
    assert_ok(run != NULL && app_runner_run(run, test_path("out"), &error), error);
    return test_read(test_path("out/ranks.tsv"));
}

START_TEST(a_job_that_leaves_undirected_unset_differs_from_one_that_sets_it_false)
{
    const char *one_way = ranks_of(PATH, ""), *both_ways = ranks_of(PATH "5 4\n6 5\n", "");
    ck_assert_str_ne(one_way, both_ways);
    ck_assert_str_eq(ranks_of("% sym\n" PATH, ""), both_ways);
    ck_assert_str_eq(ranks_of("% sym\n" PATH, "'undirected': false"), one_way);
    ck_assert_str_eq(ranks_of(PATH, "'undirected': true"), both_ways);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("direction");
    TCase *tcase = test_case(suite, "direction");
    add_readings(tcase, only_a_leading_comment_that_declares_it_makes_a_graph_undirected, comments);
    add_readings(tcase, a_column_named_type_gives_each_edge_its_direction, types);
    add_readings(tcase, the_job_overrides_the_file, overridden);
    add_readings(tcase, the_two_sides_of_a_bipartite_graph_keep_their_ids_apart, sides);
    add_readings(tcase, a_weight_is_found_among_the_attributes_of_networkx, attributes);
    tcase_add_test(tcase, a_job_that_leaves_undirected_unset_differs_from_one_that_sets_it_false);
    return suite;
}
