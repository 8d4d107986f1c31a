/* Tests the robust aggregation rules against reference implementations of their definitions. */
#include "common/base/random.h"
#include "common/robust/aggregate.h"
#include "tests/support/support.h"

#include <stdlib.h>

enum {
    MAX_SITES = 41,
    CELLS = 300, /* more than either block size of the kernels, and a multiple of neither */
};

struct updates {
    size_t n, f;
    float cells[MAX_SITES][CELLS];
    double sizes[MAX_SITES];
};

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static int by_distance(const void *a, const void *b, void *centre)
{
    double first = fabs(*(const double *)a - *(double *)centre);
    double second = fabs(*(const double *)b - *(double *)centre);
    return first != second ? ascending(&first, &second) : ascending(a, b);
}

static double plain_median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, ascending);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

static double plain_mean(const double *values, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i];
    return sum / (double)count;
}

static double capped_size(const struct updates *u, size_t site)
{
    double sizes[MAX_SITES];
    memcpy(sizes, u->sizes, sizeof sizes);
    qsort(sizes, u->n, sizeof *sizes, ascending);
    return fmin(u->sizes[site], sizes[u->n - 1 - 2 * u->f]);
}

static double krum_score(const struct updates *u, size_t site, const bool *out)
{
    double squares[MAX_SITES] = {0};
    size_t others = 0;
    for (size_t other = 0; other < u->n; other++) {
        if (other == site || out[other])
            continue;
        for (size_t c = 0; c < CELLS; c++)
            squares[others] += pow((double)u->cells[site][c] - u->cells[other][c], 2);
        others++;
    }
    qsort(squares, others, sizeof *squares, ascending);
    size_t near = others > u->f + 1 ? others - u->f - 1 : 1;
    return plain_mean(squares, near) * (double)near;
}

static void plain_krum(const struct updates *u, size_t wanted, bool repeatedly, bool *chosen)
{
    const bool none[MAX_SITES] = {0};
    double scores[MAX_SITES] = {0};
    for (size_t picked = 0; picked < wanted; picked++) {
        size_t best = MAX_SITES;
        for (size_t site = 0; site < u->n; site++) {
            if (picked == 0 || repeatedly)
                scores[site] = krum_score(u, site, repeatedly ? chosen : none);
            if (!chosen[site] && (best == MAX_SITES || scores[site] < scores[best]))
                best = site;
        }
        chosen[best] = true;
    }
}

static double plain_cell(const struct updates *u, unsigned rule, const bool *chosen, size_t cell)
{
    double values[MAX_SITES], sum = 0, weight = 0;
    size_t count = 0;
    for (size_t site = 0; site < u->n; site++) {
        if (!chosen[site])
            continue;
        values[count++] = u->cells[site][cell];
        sum += capped_size(u, site) * u->cells[site][cell];
        weight += capped_size(u, site);
    }
    double median = plain_median(values, count);
    if (rule == FPS_AGGREGATE_MEDIAN || rule == FPS_AGGREGATE_CLIPPED)
        return median;
    if (rule == FPS_AGGREGATE_TRIMMED)
        return plain_mean(values + u->f, count - 2 * u->f);
    qsort_r(values, count, sizeof *values, by_distance, &median);
    return rule == FPS_AGGREGATE_BULYAN ? plain_mean(values, u->n - 4 * u->f) : sum / weight;
}

static void plain_clipping(const struct updates *u, double *v)
{
    double radius = 0;
    for (int step = 0; step < FPS_CLIPPING_STEPS; step++) {
        double norms[MAX_SITES] = {0}, sorted[MAX_SITES], move[CELLS] = {0}, weight = 0;
        for (size_t site = 0; site < u->n; site++) {
            for (size_t c = 0; c < CELLS; c++)
                norms[site] = hypot(norms[site], u->cells[site][c] - v[c]);
            sorted[site] = norms[site];
        }
        radius = step == 0 ? plain_median(sorted, u->n) : radius;
        for (size_t site = 0; site < u->n; site++) {
            double size = capped_size(u, site);
            weight += size;
            for (size_t c = 0; c < CELLS; c++)
                move[c] += size * (u->cells[site][c] - v[c]) * fmin(1, radius / norms[site]);
        }
        for (size_t c = 0; c < CELLS; c++)
            v[c] += move[c] / weight;
    }
}

static void plain_rule(const struct updates *u, unsigned rule, double *result)
{
    bool chosen[MAX_SITES] = {0};
    if (rule == FPS_AGGREGATE_KRUM || rule == FPS_AGGREGATE_MULTIKRUM)
        plain_krum(u, rule == FPS_AGGREGATE_KRUM ? 1 : u->n - u->f, false, chosen);
    else if (rule == FPS_AGGREGATE_BULYAN)
        plain_krum(u, u->n - 2 * u->f, true, chosen);
    else
        memset(chosen, true, sizeof chosen);
    for (size_t c = 0; c < CELLS; c++)
        result[c] = plain_cell(u, rule, chosen, c);
    if (rule == FPS_AGGREGATE_CLIPPED)
        plain_clipping(u, result);
}

static struct updates *draw(size_t n, size_t f, struct fps_random *random)
{
    struct updates *u = g_new0(struct updates, 1);
    u->n = n;
    u->f = f;
    for (size_t site = 0; site < n; site++) {
        fps_random_normals(random, 1 + 3 * fps_random_real(random), u->cells[site], CELLS);
        u->sizes[site] = 1 + 99 * fps_random_real(random);
    }
    return u;
}

static bool combine(const struct updates *u, unsigned rule, double *result, GError **error)
{
    struct fps_site_update all[MAX_SITES];
    for (size_t site = 0; site < u->n; site++)
        all[site] = (struct fps_site_update){u->cells[site], u->sizes[site]};
    g_autoptr(fps_aggregator) aggregator = fps_aggregator_new(all, u->n, CELLS, u->f);
    return fps_aggregator_combine(aggregator, rule, result, error);
}

START_TEST(a_rule_matches_its_definition)
{
    struct fps_random random = {(uint64_t)_i};
    for (size_t n = fps_aggregate_min_updates(_i, 0); n <= MAX_SITES; n += 1 + n / 12) {
        size_t f = fps_random_below(&random, n);
        while (fps_aggregate_min_updates(_i, f) > n)
            f--;
        g_autofree struct updates *u = draw(n, f, &random);
        double ours[CELLS], plain[CELLS], worst = 0;
        ck_assert(combine(u, (unsigned)_i, ours, NULL));
        plain_rule(u, (unsigned)_i, plain);
        for (size_t c = 0; c < CELLS; c++)
            worst += fabs(ours[c] - plain[c]);
        ck_assert_msg(worst < 1e-9, "%s of %zu, %zu faulty: off by %g", fps_aggregate_names[_i], n,
                      f, worst);
    }
}
END_TEST

START_TEST(a_rule_refuses_one_update_too_few)
{
    static const size_t needs_for_three[] = {7, 7, 7, 9, 9, 15, 7};
    g_autofree struct updates *u = draw(needs_for_three[_i], 3, &(struct fps_random){1});
    g_autoptr(GError) error = NULL;
    double result[CELLS];
    ck_assert(combine(u, (unsigned)_i, result, NULL));
    u->n--;
    ck_assert(!combine(u, (unsigned)_i, result, &error));
    assert_error(error, FPS_FAILED, test_format("needs %zu updates", u->n + 1));
}
END_TEST

START_TEST(the_largest_floats_and_sizes_do_not_move_a_robust_rule_far)
{
    g_autofree struct updates *u = draw(15, 3, &(struct fps_random){2});
    for (size_t site = 0; site < 3; site++) {
        u->sizes[site] = 1e30;
        for (size_t c = 0; c < CELLS; c++)
            u->cells[site][c] = c % 2 == 0 ? 3e38F : -3e38F;
    }
    double result[CELLS];
    ck_assert(combine(u, (unsigned)_i, result, NULL));
    for (size_t c = 0; c < CELLS; c++)
        ck_assert_double_lt(fabs(result[c]), 20);
}
END_TEST

START_TEST(an_update_that_is_not_finite_counts_as_one_of_the_faulty)
{
    g_autofree struct updates *u = draw(15, 3, &(struct fps_random){3});
    double with[CELLS], without[CELLS];
    u->cells[13][CELLS - 1] = NAN;
    u->sizes[14] = -1;
    ck_assert(combine(u, (unsigned)_i, with, NULL));
    u->n = 13;
    u->f = 1;
    ck_assert(combine(u, (unsigned)_i, without, NULL));
    ck_assert_mem_eq(with, without, sizeof with);

    g_autoptr(GError) error = NULL;
    u->cells[0][0] = u->cells[1][5] = INFINITY;
    ck_assert(!combine(u, (unsigned)_i, with, &error));
    assert_error(error, FPS_FAILED, "2 updates are malformed");
}
END_TEST

START_TEST(reported_values_are_clamped_to_the_honest_range)
{
    double claims[] = {NAN, 5, -1e300, 7, 6, 1e300, 8}, expected[] = {8, 6, 6, 7, 6, 8, 8};
    fps_robust_clamp(claims, G_N_ELEMENTS(claims), 2);
    ck_assert_mem_eq(claims, expected, sizeof claims);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("robust rules");
    TCase *all = test_case(suite, "all");
    tcase_add_loop_test(all, a_rule_matches_its_definition, 0, FPS_AGGREGATE_RULES);
    tcase_add_loop_test(all, a_rule_refuses_one_update_too_few, 0, FPS_AGGREGATE_RULES);
    tcase_add_loop_test(all, the_largest_floats_and_sizes_do_not_move_a_robust_rule_far,
                        FPS_AGGREGATE_MEDIAN, FPS_AGGREGATE_RULES);
    tcase_add_loop_test(all, an_update_that_is_not_finite_counts_as_one_of_the_faulty, 0,
                        FPS_AGGREGATE_RULES);
    tcase_add_test(all, reported_values_are_clamped_to_the_honest_range);
    return suite;
}
