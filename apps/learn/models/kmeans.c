/* k-means by Lloyd's method. Its model is a linear one with an output for each centre c, whose
 * weights are c and whose intercept is −‖c‖²/2, so that the nearest centre has the largest. The
 * first centres are records of one unit, which is a fair sample. */
#include "apps/learn/models/kmeans.h"

#include "apps/learn/learner.h"
#include "apps/learn/models/kmeans_init.h"

#include <math.h>

static void take_inertia(const struct fps_solver_context *course)
{
    struct fps_driver *driver = course->driver;
    double inertia = fmax(course->totals[FPS_TOTAL_LOSS], 0), earlier = driver->metrics[0];
    driver->metrics[0] = inertia;
    if (earlier - inertia <= course->params->tolerance * inertia)
        driver->stop_reason = "converged";
    else if (driver->iterations >= course->job->iterations)
        driver->stop_reason = "iterations";
    fps_solver_skip_scoring(course);
}

static bool next(const struct fps_solver_context *course, G_GNUC_UNUSED GError **error)
{
    struct fps_driver *driver = course->driver;
    driver->rounds_left = 1;
    if (course->totals == NULL && course->job->init == NULL) {
        driver->step = fps_solver_single_unit_step(course, FPS_KIND_SEED);
    } else if (course->totals != NULL && driver->step.kind == FPS_KIND_SUM) {
        take_inertia(course);
        driver->step = fps_solver_single_unit_step(course, FPS_KIND_SOLVE);
    } else {
        driver->iterations += course->totals != NULL && driver->step.kind == FPS_KIND_SOLVE;
        driver->step =
            fps_solver_sum_step(course, course->records * fps_solver_value_bound(course));
        driver->rounds_left = fmin((double)(course->job->iterations - driver->iterations) + 1,
                                   fmax((double)driver->iterations, 20));
    }
    return true;
}

static void seed(const struct fps_update_context *visit, double *centres)
{
    const struct fps_examples *examples = &visit->examples;
    size_t count = visit->net->widths[0];
    struct fps_random random = fps_random_stream(visit->update->job->seed, 0, 0);
    g_autofree uint32_t *picks = g_new0(uint32_t, count);
    g_autofree float *values = g_new(float, (size_t)examples->columns + 1);
    fps_kmeans_init_pick(examples, &random, count, picks);
    for (size_t k = 0; k < count; k++) {
        fps_kmeans_init_unpack(examples, picks[k], values);
        for (size_t c = 0; c < examples->columns; c++)
            if (examples->features[c] != FPS_NO_FEATURE)
                centres[examples->features[c] * count + k] = values[c];
    }
}

/* A centre without records stays where it is. */
static bool solve(const struct fps_update_context *visit, fps_contribution *out,
                  G_GNUC_UNUSED GError **error)
{
    const struct fps_update *update = visit->update;
    size_t count = visit->net->widths[0], cells = visit->net->features * count;
    const double *sums = update->tables[FPS_TABLE_SUMS],
                 *earlier = update->tables[FPS_TABLE_WEIGHTS];
    double *centres =
        memset(fps_contribution_assign(out, FPS_TABLE_WEIGHTS, 0, visit->net->features + 1), 0,
               (cells + count) * sizeof(double));
    if (update->step->kind == FPS_KIND_SEED && visit->examples.records > 0)
        seed(visit, centres);
    for (size_t i = 0; i < cells; i++) {
        if (update->step->kind == FPS_KIND_SOLVE)
            centres[i] =
                sums[cells + i % count] > 0 ? sums[i] / sums[cells + i % count] : earlier[i];
        centres[cells + i % count] -= centres[i] * centres[i] / 2;
    }
    return true;
}

const struct fps_solver fps_way_lloyd = {next, solve, FPS_TABLE_SUMS + 1};

static bool settle_job(fps_job *job, G_GNUC_UNUSED GError **error)
{
    struct fps_learner_params *params = job->params;
    params->solver = FPS_SOLVER_LLOYD;
    params->loss = FPS_LOSS_NEAREST;
    params->intercept = true;
    return true;
}

const struct fps_app fps_kmeans_app = {
    .name = "kmeans",
    .summary = "finds clusters of records",
    .settings =
        (const struct fps_setting[]){
            FPS_COUNT(struct fps_learner_params, clusters, 8, 1, 65536, "how many to find"),
            FPS_REAL(struct fps_learner_params, tolerance, 1e-5, 0, 1,
                     "stop once an iteration lowers the inertia by no more than this share"),
            {0}},
    .metrics = (const char *const[]){"inertia", NULL},
    .default_iterations = 300,
    .init_files = fps_linear_files,
    .settle_job = settle_job,
    FPS_LEARNER,
};
