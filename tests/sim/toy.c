#include "tests/sim/toy.h"

#include "apps/pagerank/pagerank.h"
#include "tests/support/support.h"

#include <math.h>

struct toy {
    uint64_t width, groups, unit_bytes, state_bytes;
    bool skewed, keyed;
    double scale;
};

static const struct fps_setting settings[] = {
    FPS_COUNT(struct toy, width, 24, 1, 1e7, "cells of the weights"),
    FPS_COUNT(struct toy, groups, 1, 1, 2, "groups of units, which take turns"),
    FPS_COUNT(struct toy, unit_bytes, 1000, 8, 1e9, "the size that the plan gives for each unit"),
    FPS_COUNT(struct toy, state_bytes, 8, 8, 1e8, "of each unit"),
    FPS_FLAG(struct toy, skewed, false, "give some units parameters with many records"),
    FPS_FLAG(struct toy, keyed, false, "give the weights sparse keys"),
    FPS_REAL(struct toy, scale, 1, 0, 1e300, "of the terms"),
    {0},
};

static bool prepare(const fps_job *job, G_GNUC_UNUSED const struct fps_data *data,
                    fps_plan_builder *builder, GError **error)
{
    const struct toy *toy = job->params;
    fps_plan_builder_reserve_units(builder, job->units > 0 ? job->units : 64);
    for (uint64_t u = 0; u < builder->plan.units.count; u++) {
        struct fps_random random = fps_random_stream(0, 0, u);
        double moments[FPS_MOMENTS] = {0};
        /* Every unit has the same number of records, however they are spread. */
        for (double left = 1000; left > 0;) {
            double records = fmin(toy->skewed ? ceil(pow(1 - fps_random_real(&random), -1.2)) : 10,
                                  fmin(left, 300));
            fps_moments_add(moments, records);
            left -= records;
        }
        g_autoptr(GBytes) input = g_bytes_new(&u, sizeof u);
        if (!fps_plan_builder_set_unit(builder, u, u % toy->groups, moments, input, error))
            return false;
        builder->plan.units.at[u].size_bytes = toy->unit_bytes;
    }
    return true;
}

static bool start(const fps_job *job, G_GNUC_UNUSED const struct fps_data *data,
                  fps_plan_builder *builder, GError **error)
{
    const struct toy *toy = job->params;
    return fps_plan_builder_add_table(builder, "weights",
                                      (struct fps_table){.type = FPS_F32,
                                                         .rows = toy->width,
                                                         .width = 1,
                                                         .in_model = true,
                                                         .sparse = toy->keyed},
                                      error) &&
           fps_plan_builder_add_table(
               builder, "latest",
               (struct fps_table){
                   .type = FPS_F64, .rows = 1, .width = toy->width, .in_model = true},
               error) &&
           fps_plan_builder_add_table(
               builder, "visits",
               (struct fps_table){.type = FPS_I32, .rows = 1, .width = 1, .in_model = true}, error);
}

static bool accept_plan(G_GNUC_UNUSED const fps_job *job, G_GNUC_UNUSED const struct fps_plan *plan,
                        G_GNUC_UNUSED GError **error)
{
    return true;
}

static bool check_unit(G_GNUC_UNUSED const fps_job *job, G_GNUC_UNUSED const struct fps_plan *plan,
                       G_GNUC_UNUSED const void *input, size_t input_bytes, GError **error)
{
    return input_bytes == sizeof(uint64_t) || fps_fail(error, FPS_INVALID, "not a unit of the toy");
}

/* The last round's total feeds the next round, so the model depends on how totals are summed. */
static bool next_round(const fps_job *job, G_GNUC_UNUSED const struct fps_plan *plan,
                       const double *totals, struct fps_driver *driver,
                       G_GNUC_UNUSED GError **error)
{
    uint64_t groups = ((const struct toy *)job->params)->groups;
    driver->iterations = driver->rounds / groups;
    driver->rounds_left = (double)(job->iterations - driver->iterations);
    driver->stop_reason = driver->iterations == job->iterations ? "iterations" : NULL;
    driver->step = (struct fps_step){
        .kind = driver->rounds % groups,
        .group = driver->rounds % groups,
        .args = {totals != NULL ? totals[0] : 0},
        .tables = {{true, FPS_ADD, 40}, {true, FPS_REPLACE, 40}, {false, FPS_ADD, 0}},
    };
    return true;
}

/* Terms of very different magnitudes, whose floating-point sum would depend on its order. */
static double term(struct fps_random *random, double weight, double memory, double total)
{
    double size = pow(10, -8 * fps_random_real(random));
    return size * (fps_random_real(random) - 0.5 - 0.01 * weight + 0.1 * memory + 1e-3 * total);
}

/* Units touch overlapping ranges of the weights. */
static uint64_t first_cell(const struct toy *toy, uint64_t unit)
{
    return unit % 3 * (toy->width / 4);
}

static size_t list_keys(const struct fps_update *in, G_GNUC_UNUSED size_t table, uint64_t *keys)
{
    const struct toy *toy = in->job->params;
    size_t count = (toy->width + 1) / 2;
    for (size_t i = 0; keys != NULL && i < count; i++)
        keys[i] = toy_key(first_cell(toy, *(const uint64_t *)in->input) + i);
    return count;
}

static bool add_to_weights(const struct fps_update *in, fps_contribution *out, uint64_t first,
                           const double *terms, GError **error)
{
    size_t count = list_keys(in, TOY_WEIGHTS, NULL);
    if (!in->is_gathered[TOY_WEIGHTS])
        return fps_contribution_add(out, TOY_WEIGHTS, first, terms, count, error);
    g_autofree uint64_t *keys = g_new(uint64_t, count);
    list_keys(in, TOY_WEIGHTS, keys);
    return fps_contribution_add_keys(out, TOY_WEIGHTS, keys, count, terms, error);
}

static bool update(const struct fps_update *in, fps_contribution *out, GError **error)
{
    const struct toy *toy = in->job->params;
    struct fps_random random = in->random;
    double memory = 0;
    if (in->state != NULL)
        memcpy(&memory,
               (const char *)g_bytes_get_data(in->state, NULL) + toy->state_bytes - sizeof memory,
               sizeof memory);
    uint64_t first = first_cell(toy, *(const uint64_t *)in->input);
    size_t count = (toy->width + 1) / 2;
    const float *weights = (const float *)in->tables[TOY_WEIGHTS] + (toy->keyed ? 0 : first);
    g_autofree double *terms = g_new0(double, count);
    for (size_t i = 0; i < count; i++)
        terms[i] = toy->scale * term(&random, weights[i], memory, in->step->args[0]);
    fps_contribution_totals(out)[0] = terms[0];
    if (in->job->app->has_state) {
        memory = 0.9 * memory + fps_random_real(&random);
        char *state = g_malloc0(toy->state_bytes);
        memcpy(state + toy->state_bytes - sizeof memory, &memory, sizeof memory);
        fps_contribution_set_state(out, g_bytes_new_take(state, toy->state_bytes));
    }
    return add_to_weights(in, out, first, terms, error) &&
           fps_contribution_add(out, TOY_LATEST, first, terms, count, error) &&
           fps_contribution_add(out, TOY_VISITS, 0, &(double){1}, 1, error);
}

double *toy_reference(const app_runner *job)
{
    const struct toy *toy = job->job->params;
    size_t units = job->builder->plan.units.count;
    double *weights = g_new0(double, toy->width);
    g_autofree double *memories = g_new0(double, units);
    double total = 0;
    for (uint64_t round = 0; round < job->job->iterations; round++) {
        g_autofree double *before = g_memdup2(weights, toy->width * sizeof *weights);
        double last_total = total;
        total = 0;
        for (size_t u = 0; u < units; u++) {
            struct fps_random random = fps_random_stream(job->job->seed, round, u);
            for (size_t i = 0, cell = first_cell(toy, u); i < (toy->width + 1) / 2; i++, cell++) {
                double change = term(&random, before[cell], memories[u], last_total);
                weights[cell] += change;
                total += i == 0 ? change : 0;
            }
            memories[u] =
                job->job->app->has_state ? 0.9 * memories[u] + fps_random_real(&random) : 0;
        }
    }
    return weights;
}

static struct fps_memory_needs memory(G_GNUC_UNUSED const fps_job *job, const struct fps_plan *plan,
                                      G_GNUC_UNUSED unsigned threads)
{
    double size_bytes = fps_cached_tables_bytes(plan);
    return (struct fps_memory_needs){.rows_bytes = size_bytes, .output_bytes = size_bytes};
}

static const char *const formats[] = {"edges", NULL};
static const char *const none[] = {NULL};

#define TOY(title, stateful)                                                                       \
    {                                                                                              \
        .name = (title), .formats = formats, .metrics = none, .default_iterations = 12,            \
        .totals = 1, .has_state = (stateful), .settings = settings,                                \
        .params_bytes = sizeof(struct toy), .preparation_params = none, .prepare = prepare,        \
        .start = start, .check_plan = accept_plan, .check_unit = check_unit,                       \
        .next_round = next_round, .memory = memory, .keys = list_keys, .update = update            \
    }

static const struct fps_app toy_app = TOY("toy", true);
static const struct fps_app stateless_toy_app = TOY("stateless-toy", false);

/* The linker takes this table in place of the product's. */
const struct fps_app *const fps_apps[] = {&fps_pagerank_app, &toy_app, &stateless_toy_app, NULL};

app_runner *toy_job(const char *app, const char *members)
{
    g_autoptr(GError) error = NULL;
    app_runner *job =
        app_runner_new(test_format("{\"app\": \"%s\", \"input\": {\"path\": \"%s\"}%s%s}", app,
                                   test_path("input.txt"), *members != '\0' ? ", " : "", members),
                       &error);
    if (!g_file_test(test_path("input.txt"), G_FILE_TEST_EXISTS))
        test_write("input.txt", "1 2\n");
    assert_ok(job != NULL && app_runner_prepare(job, &error), error);
    return job;
}
