/* Tests the generator of random graphs. */
#include "apps/pagerank/generate.h"
#include "tests/support/support.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

enum {
    SCALE = 13,
    IDS = 1 << SCALE,
};

static char *generated(struct fps_graph_generator generator, uint64_t *arcs)
{
    char *text = NULL;
    size_t size_bytes = 0;
    FILE *out = open_memstream(&text, &size_bytes);
    g_autoptr(GError) error = NULL;
    assert_ok(fps_generate_graph(&generator, out, arcs, &error), error);
    fclose(out);
    return text;
}

struct graph_stats {
    size_t lines, loops, repeats, unpaired;
    size_t hub, degrees[IDS];
};

static void compute_stats(char *text, struct graph_stats *graph_stats)
{
    g_autofree bool *linked = g_new0(bool, (size_t)IDS *IDS);
    for (char *next = text; *next != '\0'; next++, graph_stats->lines++) {
        size_t source = strtoul(next, &next, 10);
        size_t target = strtoul(next, &next, 10);
        g_assert(source < IDS && target < IDS && *next == '\n');
        graph_stats->loops += source == target;
        graph_stats->repeats += linked[source * IDS + target];
        linked[source * IDS + target] = true;
        graph_stats->unpaired += linked[target * IDS + source] ? SIZE_MAX : 1;
        if (++graph_stats->degrees[source] > graph_stats->degrees[graph_stats->hub])
            graph_stats->hub = source;
    }
}

START_TEST(a_graph_is_simple_and_skewed)
{
    bool directed = _i == 1;
    uint64_t arcs = 0;
    g_autofree char *text = generated((struct fps_graph_generator){SCALE, 16, 1, directed}, &arcs);
    g_autofree struct graph_stats *graph_stats = g_new0(struct graph_stats, 1);
    compute_stats(text, graph_stats);
    ck_assert_uint_eq(graph_stats->lines, arcs);
    ck_assert_uint_eq(graph_stats->loops + graph_stats->repeats, 0);
    ck_assert(directed == (graph_stats->unpaired > 0));
    ck_assert_double_eq_tol((double)arcs / (16 * IDS) / (directed ? 1 : 2), 0.8, 0.1);
    ck_assert_uint_gt(graph_stats->degrees[graph_stats->hub], 50 * arcs / IDS);
    ck_assert_uint_ne(graph_stats->hub, 0);
}
END_TEST

START_TEST(the_bytes_depend_on_the_seed_and_not_on_the_cores)
{
    uint64_t arcs = 0;
    g_autofree char *first = generated((struct fps_graph_generator){SCALE, 20, 1, false}, &arcs);
    g_autofree char *other = generated((struct fps_graph_generator){SCALE, 20, 2, false}, &arcs);
    ck_assert(strcmp(first, other) != 0);

    cpu_set_t all, one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    ck_assert(sched_getaffinity(0, sizeof all, &all) == 0);
    ck_assert(sched_setaffinity(0, sizeof one, &one) == 0);
    g_autofree char *again = generated((struct fps_graph_generator){SCALE, 20, 1, false}, &arcs);
    ck_assert(sched_setaffinity(0, sizeof all, &all) == 0);
    ck_assert(strcmp(first, again) == 0);
}
END_TEST

static const struct {
    struct fps_graph_generator generator;
    const char *reason;
} impossible[] = {
    {{.scale = 0, .degree = 16}, "scale must be from 1 to 31"},
    {{.scale = 64, .degree = 16}, "scale must be from 1 to 31"},
    {{.scale = 10, .degree = 0}, "degree must be at least 1"},
    {{.scale = 31, .degree = 1 << 20}, "GiB of memory"},
    {{.scale = 4, .degree = UINT64_C(1) << 60}, "GiB of memory"},
};

START_TEST(impossible_settings_are_refused)
{
    g_autoptr(GError) error = NULL;
    uint64_t arcs = 0;
    ck_assert(!fps_generate_graph(&impossible[_i].generator, stdout, &arcs, &error));
    assert_error(error, FPS_INVALID, impossible[_i].reason);
}
END_TEST

START_TEST(a_full_disk_is_reported)
{
    char buffer[100];
    FILE *out = fmemopen(buffer, sizeof buffer, "w");
    g_autoptr(GError) error = NULL;
    uint64_t arcs = 0;
    ck_assert(
        !fps_generate_graph(&(struct fps_graph_generator){6, 4, 1, true}, out, &arcs, &error));
    assert_error(error, FPS_FAILED, "cannot write the graph");
    fclose(out);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("generate graph");
    TCase *graphs = test_case(suite, "graphs");
    tcase_add_loop_test(graphs, a_graph_is_simple_and_skewed, 0, 2);
    tcase_add_test(graphs, the_bytes_depend_on_the_seed_and_not_on_the_cores);
    tcase_add_loop_test(graphs, impossible_settings_are_refused, 0, G_N_ELEMENTS(impossible));
    tcase_add_test(graphs, a_full_disk_is_reported);
    return suite;
}
