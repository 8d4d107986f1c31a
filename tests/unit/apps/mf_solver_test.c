/* Tests the solver of matrix factorization against a double-precision loop, the checks of its units
 * and plans, and the generator of ratings. */
#include "apps/mf/solver.h"
#include "tests/support/data/ratings.h"

enum {
    OTHERS = 300
};

/* Half the gradient of the objective in solver.h at `row`, by its largest component. The
 * objective is strictly convex, so the solution is where this is zero. */
static double steepest_slope(const struct fps_mf_problem *problem, struct fps_mf_span ratings,
                             const float *row)
{
    const struct fps_mf_params *params = problem->params;
    size_t width = params->rank + 1;
    g_autofree double *slopes = g_new0(double, width);
    for (size_t j = 0; j < (params->implicit ? OTHERS : ratings.count); j++) {
        const float *other = problem->others + j * width;
        double value = j < ratings.count ? ratings.at[j].value : 0;
        double residual =
            problem->mean + other[0] + row[0] - (params->implicit ? value > 0 : value);
        for (size_t k = 1; k < width; k++)
            residual += (double)other[k] * row[k];
        for (size_t k = 0; k < width; k++)
            slopes[k] += (1 + params->alpha * fabs(value)) * residual * (k > 0 ? other[k] : 1);
    }
    double steepest = 0, l2 = params->l2 + params->l2_per_rating * (double)ratings.count;
    for (size_t k = 0; k < width; k++)
        steepest = fmax(steepest, fabs(slopes[k] + (k > 0 ? l2 : params->l2_bias) * row[k]));
    return steepest;
}

static const uint64_t ranks[] = {1, 6, 7, 32, 70};

START_TEST(solutions_minimize_the_stated_objective)
{
    bool implicit = _i % 2 == 1;
    struct fps_mf_params params = {ranks[_i / 2], 2, 0.1, 3, implicit, .alpha = implicit ? 2.5 : 0};
    size_t width = params.rank + 1;
    struct fps_random random = fps_random_stream(1, 0, (uint64_t)_i);
    g_autofree float *others = g_malloc_n(OTHERS * width, sizeof(float));
    for (size_t cell = 0; cell < OTHERS * width; cell++)
        others[cell] = (float)(0.3 * fps_random_normal(&random));
    struct fps_mf_entry entries[OTHERS];
    for (uint32_t j = 0; j < OTHERS; j++)
        entries[j] = (struct fps_mf_entry){j, (float)fps_random_below(&random, 7) - 1};
    g_autofree double *gram = g_new0(double, (width + 1) * (width + 1));
    fps_mf_gram_add(gram, others, OTHERS, params.rank);
    struct fps_mf_problem problem = {&params, implicit ? 0 : 3, others, gram};
    g_autoptr(fps_mf_solver) solver = fps_mf_solver_new(fps_blas_load(NULL), problem);
    g_autofree float *row = g_new(float, width);
    for (size_t count = 290; count > 0; count /= 3) {
        struct fps_mf_span ratings = {entries, count};
        ck_assert(fps_mf_solve(solver, ratings, row));
        ck_assert_double_lt(steepest_slope(&problem, ratings, row), 2e-3);
    }
}
END_TEST

START_TEST(damaged_units_and_plans_are_refused)
{
    g_autoptr(app_runner) run =
        ratings_train(test_write("r", "1 1 5\n1 2 3\n2 1 1\n"), "'units': 1", "o");
    const struct fps_app *app = run->job->app;
    struct fps_plan *plan = &run->builder->plan;
    size_t size_bytes = 0;
    const void *intact = g_bytes_get_data(app_runner_unit(run, 0), &size_bytes);
    g_autofree uint32_t *words = g_memdup2(intact, size_bytes);
    for (size_t size = 0; size <= size_bytes; size++)
        ck_assert(app->check_unit(run->job, plan, words, size, NULL) == (size == size_bytes));
    size_t first_entry = size_bytes / sizeof *words - 6;
    for (size_t word = 0; word <= first_entry; word++) {
        words[word] += 4;
        ck_assert_msg(!app->check_unit(run->job, plan, words, size_bytes, NULL), "word %zu", word);
        words[word] -= 4;
    }
    plan->tables.at[FPS_ITEMS].width++;
    ck_assert(!app->check_plan(run->job, plan, NULL));
    plan->tables.at[FPS_ITEMS].width--;
    plan->units.at[1].group = 2;
    ck_assert(!app->check_plan(run->job, plan, NULL));
}
END_TEST

START_TEST(users_and_items_each_have_64_units_that_count_every_rating)
{
    g_autoptr(app_runner) run =
        ratings_train(ratings_generate("r", 300, 200, 9000), HOLDOUT ", 'iterations': 1", "o");
    size_t units[FPS_SIDES] = {0};
    double ratings[FPS_SIDES] = {0};
    FPS_EACH (unit, run->builder->plan.units) {
        units[unit->group]++;
        ratings[unit->group] += unit->moments[1];
    }
    ck_assert(units[FPS_USERS] == 64 && units[FPS_ITEMS] == 64);
    ck_assert(ratings[FPS_USERS] == 8100 && ratings[FPS_ITEMS] == 8100);
}
END_TEST

START_TEST(a_job_that_cannot_fit_is_refused)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(app_runner) run =
        app_runner_new(ratings_job(ratings_generate("r", 300, 20, 900), ""), NULL);
    run->builder->mem_budget = (struct fps_mem_budget){"the server", 10000, .has_servers = true};
    ck_assert(!app_runner_prepare(run, &error));
    assert_contains(error->message, "the server");
}
END_TEST

START_TEST(generated_pairs_are_distinct_and_skewed)
{
    static const uint64_t counts[] = {200, 3000, 20000};
    g_auto(GStrv) lines = ratings_lines(test_read(ratings_generate("r", 200, 100, counts[_i])));
    static bool seen[201][101];
    unsigned sizes[201] = {0}, largest = 0;
    memset(seen, 0, sizeof seen);
    for (char **line = lines; *line != NULL; line++) {
        char *at = NULL;
        uint64_t user = g_ascii_strtoull(*line, &at, 10), item = g_ascii_strtoull(at, NULL, 10);
        ck_assert(user - 1 < 200 && item - 1 < 100 && !seen[user][item]);
        seen[user][item] = true;
        sizes[user]++;
        largest = MAX(largest, sizes[user]);
    }
    ck_assert_uint_eq(g_strv_length(lines), counts[_i]);
    ck_assert_uint_eq(largest, ((unsigned[]){1, 50, 100})[_i]);
    struct fps_ratings_generator too_many = {200, 100, 20001, 4, 0, 1};
    ck_assert(!fps_generate_ratings(&too_many, stdout, &(uint64_t){0}, NULL));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("mf solver");
    TCase *all = test_case(suite, "all");
    tcase_add_loop_test(all, solutions_minimize_the_stated_objective, 0, 2 * G_N_ELEMENTS(ranks));
    tcase_add_test(all, damaged_units_and_plans_are_refused);
    tcase_add_test(all, users_and_items_each_have_64_units_that_count_every_rating);
    tcase_add_test(all, a_job_that_cannot_fit_is_refused);
    tcase_add_loop_test(all, generated_pairs_are_distinct_and_skewed, 0, 3);
    return suite;
}
