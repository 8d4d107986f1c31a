/* Tests PageRank's internals: units, kernels, and the checks of units and plans. */
#include "apps/pagerank/kernel.h"
#include "apps/pagerank/model.h"
#include "tests/unit/apps/graphs.h"

#include <math.h>
#include <string.h>

enum {
    /* Two whole blocks and part of a third. */
    VERTICES = 2 * FPS_BLOCK_VERTICES + 1000,
    FIRST = 70000,
    TARGETS = 500,
};

/* In-arcs of a unit, in order, with from none to a few hundred for each vertex. */
static GArray *random_in_arcs(uint32_t targets)
{
    struct fps_random random = {1};
    GArray *graph = graph_new();
    for (uint32_t target = 0; target < targets; target++) {
        uint64_t gap = VERTICES >> fps_random_below(&random, 9);
        for (uint64_t u = fps_random_below(&random, 2 * gap); u < VERTICES;
             u += fps_random_below(&random, gap))
            graph_add(graph, (uint32_t)u, target, (float)fps_random_real(&random));
    }
    return graph;
}

static GBytes *pack(const GArray *graph, uint32_t targets, bool weighted)
{
    g_autofree double *out_weights = g_new0(double, targets);
    g_autofree struct fps_arc *plain = g_new(struct fps_arc, graph->len);
    for (size_t i = 0; i < graph->len; i++)
        memcpy(&plain[i], &g_array_index(graph, struct fps_weighted_arc, i), sizeof *plain);
    const void *arcs = weighted ? (const void *)graph->data : plain;
    return fps_pagerank_unit_pack(
        &(struct fps_in_arcs){FIRST, targets, out_weights, weighted, arcs, graph->len});
}

static void *random_shares(enum fps_cell_type type)
{
    struct fps_random random = {2};
    void *shares = g_malloc_n(VERTICES, type == FPS_F64 ? sizeof(double) : sizeof(float));
    for (size_t v = 0; v < VERTICES; v++)
        fps_cell_set(shares, type, v, exp(-30 * fps_random_real(&random)));
    return shares;
}

START_TEST(kernels_match_a_plain_loop_and_each_other)
{
    bool weighted = _i % 2 == 1;
    enum fps_cell_type type = _i < 2 ? FPS_F32 : FPS_F64;
    g_autoptr(GArray) graph = random_in_arcs(TARGETS);
    g_autofree void *shares = random_shares(type);
    double plain[TARGETS] = {0};
    for (size_t i = 0; i < graph->len; i++) {
        struct fps_weighted_arc arc = g_array_index(graph, struct fps_weighted_arc, i);
        plain[arc.target] += fps_cell_get(shares, type, arc.source) * (weighted ? arc.weight : 1);
    }

    g_autoptr(GBytes) blob = pack(graph, TARGETS, weighted);
    struct fps_pagerank_unit unit = fps_pagerank_unit_view(g_bytes_get_data(blob, NULL), weighted);
    double portable[TARGETS] = {0};
    double best[TARGETS] = {0};
    fps_pagerank_portable_kernel(&unit, shares, type, portable);
    fps_pagerank_best_kernel()(&unit, shares, type, best);
    for (size_t v = 0; v < TARGETS; v++)
        ck_assert_double_le(fabs(portable[v] - plain[v]), 1e-14 * plain[v]);
    ck_assert_mem_eq(portable, best, sizeof best);
}
END_TEST

static bool accepted(const void *blob, size_t size_bytes)
{
    return fps_pagerank_unit_check(blob, size_bytes, false, VERTICES, NULL);
}

#define assert_refused_with(field, value)                                                          \
    do {                                                                                           \
        __typeof__(field) kept = (field);                                                          \
        (field) = (value);                                                                         \
        ck_assert_msg(!accepted(blob, size_bytes), "accepted %s = %s", #field, #value);            \
        (field) = kept;                                                                            \
    } while (0)

START_TEST(damaged_units_are_refused)
{
    g_autoptr(GArray) graph = random_in_arcs(TARGETS);
    size_t size_bytes = 0;
    g_autofree void *blob = g_bytes_unref_to_data(pack(graph, TARGETS, false), &size_bytes);
    struct fps_pagerank_shape *shape = blob;
    struct fps_pagerank_unit unit = fps_pagerank_unit_view(blob, false);
    ck_assert(!accepted(NULL, 0) && !accepted(blob, 8) && !accepted(blob, size_bytes - 2));
    ck_assert(!fps_pagerank_unit_check(blob, size_bytes, true, VERTICES, NULL));
    assert_refused_with(shape->first_vertex, VERTICES - TARGETS + 1);
    assert_refused_with(shape->first_vertex, UINT32_MAX);
    assert_refused_with(shape->groups, shape->groups + (UINT64_C(1) << 60));
    assert_refused_with(unit.groups[0].block, 3);
    assert_refused_with(unit.groups[0].length, 2);
    assert_refused_with(unit.groups[0].strips, UINT64_MAX);
    assert_refused_with(unit.targets[shape->strips - 1], TARGETS);
    assert_refused_with(unit.offsets[shape->arcs - 1], VERTICES % FPS_BLOCK_VERTICES);
    ck_assert(accepted(blob, size_bytes));
}
END_TEST

/* This test asserts nothing itself: the sanitizers catch any access out of bounds. */
START_TEST(any_accepted_unit_stays_in_bounds)
{
    const uint32_t targets = 12;
    g_autoptr(GArray) graph = random_in_arcs(targets);
    g_autofree void *shares = random_shares(FPS_F32);
    g_autofree double *sums = g_new0(double, targets);
    size_t size_bytes = 0;
    g_autofree uint8_t *blob = g_bytes_unref_to_data(pack(graph, targets, false), &size_bytes);
    for (size_t bit = 0; bit < 8 * size_bytes; bit++) {
        blob[bit / 8] ^= (uint8_t)(1U << bit % 8);
        if (accepted(blob, size_bytes)) {
            struct fps_pagerank_unit unit = fps_pagerank_unit_view(blob, false);
            fps_pagerank_best_kernel()(&unit, shares, FPS_F32, sums);
        }
        blob[bit / 8] ^= (uint8_t)(1U << bit % 8);
    }
}
END_TEST

static app_runner *prepared(const char *path, const char *keys, unsigned threads,
                            uint64_t memory_bytes)
{
    g_autoptr(GError) error = NULL;
    app_runner *run = job_new(path, keys);
    run->resources = (struct fps_resources){threads, memory_bytes, test_path(".")};
    assert_ok(app_runner_prepare(run, &error), error);
    return run;
}

START_TEST(a_plan_for_other_tables_is_refused)
{
    g_autoptr(app_runner) run =
        prepared(test_write("g.txt", "1 2\n2 3\n"), "'params': {'personalize': [1]}", 1, 1 << 20);
    struct fps_plan *plan = &run->builder->plan;
    struct fps_table *tables = plan->tables.at;
    uint64_t *fields[] = {&tables[0].type, &tables[0].width, &tables[0].rows,
                          &tables[1].type, &tables[1].rows,  &plan->units.at[0].group};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        ++*fields[i];
        ck_assert(!fps_pagerank_app.check_plan(run->job, plan, NULL));
        --*fields[i];
    }
    plan->tables.count--;
    ck_assert(!fps_pagerank_app.check_plan(run->job, plan, NULL));
    plan->tables.count++;
}
END_TEST

static void shuffle(GArray *graph)
{
    struct fps_random random = {3};
    struct fps_weighted_arc *arcs = (void *)graph->data;
    for (size_t i = 1; i < graph->len; i++) {
        size_t other = fps_random_below(&random, i + 1);
        struct fps_weighted_arc arc = arcs[i];
        arcs[i] = arcs[other];
        arcs[other] = arc;
    }
}

START_TEST(order_threads_and_spilling_do_not_change_the_units)
{
    const char *keys = _i == 0 ? "" : "'params': {'weighted': true}";
    g_autoptr(GArray) graph = graph_random(70000, 150000, 7);
    g_autoptr(app_runner) first = prepared(graph_write(graph, "a.txt"), keys, 1, 1 << 30);
    shuffle(graph);
    g_autoptr(app_runner) second = prepared(graph_write(graph, "b.txt"), keys, 5, 1 << 16);

    const struct fps_plan *a = &first->builder->plan;
    const struct fps_plan *b = &second->builder->plan;
    ck_assert_uint_eq(a->units.count, b->units.count);
    ck_assert_mem_eq(a->units.at, b->units.at, a->units.count * sizeof *a->units.at);
    for (size_t i = 0; i < a->artifacts.count; i++)
        ck_assert(fps_digest_equal(&a->artifacts.at[i].digest, &b->artifacts.at[i].digest));

    ck_assert(app_runner_round(second, NULL) && app_runner_write(second, test_path("out"), NULL));
    g_autoptr(GHashTable) expected =
        graph_ranks(graph, (struct reference_options){0.85, 1, _i == 1, NULL});
    ck_assert_double_lt(distance_from(expected), 1e-7);
}
END_TEST

START_TEST(units_count_their_vertices_and_in_degrees)
{
    g_autoptr(GArray) graph = graph_random(2000, 20000, 8);
    double degrees[2000] = {0};
    for (size_t i = 0; i < graph->len; i++)
        degrees[g_array_index(graph, struct fps_weighted_arc, i).target]++;
    double moments[FPS_MOMENTS] = {0};
    for (size_t v = 0; v < G_N_ELEMENTS(degrees); v++)
        fps_moments_add(moments, degrees[v]);

    g_autoptr(app_runner) run = prepared(graph_write(graph, "g.txt"), "", 2, 1 << 30);
    ck_assert_uint_eq(run->builder->plan.units.count, 64);
    for (size_t j = 0; j < FPS_MOMENTS; j++) {
        FPS_EACH (unit, run->builder->plan.units)
            moments[j] -= unit->moments[j];
        ck_assert_double_eq(moments[j], 0);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("pagerank units");
    TCase *units = test_case(suite, "units");
    tcase_add_loop_test(units, kernels_match_a_plain_loop_and_each_other, 0, 4);
    tcase_add_test(units, damaged_units_are_refused);
    tcase_add_test(units, any_accepted_unit_stays_in_bounds);
    tcase_add_test(units, a_plan_for_other_tables_is_refused);
    tcase_add_loop_test(units, order_threads_and_spilling_do_not_change_the_units, 0, 2);
    tcase_add_test(units, units_count_their_vertices_and_in_degrees);
    return suite;
}
