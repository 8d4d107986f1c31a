/* k-means by Lloyd's algorithm, as a linear model with an output for each centre c. Its weights are
 * c and its intercept is −‖c‖²/2, so the nearest centre has the largest output. k-means++ picks the
 * initial centres from one unit, which is a fair sample.
 *
 * Distances are in the raw features' units. Where a feature is encoded with a factor, its weights
 * are the centres over that factor. */
#include "apps/learn/learner.h"
#include "apps/learn/models/kmeans_seeds.h"
#include "apps/learn/vectors.h"
#include "apps/lib/tsv.h"
#include "common/base/text.h"
#include "common/model/penalty.h"

#include <inttypes.h>
#include <math.h>

#define TYPICAL_PASSES 30.0

enum {
    SEED_RECORDS = 256,            /* a unit should have at least this many records, */
    SEED_RECORDS_PER_CLUSTER = 20, /* and this many a cluster, since one unit seeds the centres */
};

static void update_inertia(const struct fps_solver_context *context)
{
    struct fps_driver *driver = context->driver;
    double inertia = fmax(context->totals[FPS_TOTAL_LOSS], 0), earlier = driver->metrics[0];
    driver->metrics[0] = inertia;
    if (earlier - inertia <= context->params->tolerance * inertia)
        driver->stop_reason = "converged";
    else if (driver->iterations >= context->job->iterations)
        driver->stop_reason = "iterations";
    fps_solver_skip_scoring(context);
}

static bool next(const struct fps_solver_context *context, G_GNUC_UNUSED GError **error)
{
    struct fps_driver *driver = context->driver;
    driver->rounds_left = 1;
    if (context->totals == NULL && context->job->init == NULL) {
        driver->step = fps_solver_single_unit_step(context, FPS_KIND_SEED);
    } else if (context->totals != NULL && driver->step.kind == FPS_KIND_SUM) {
        update_inertia(context);
        driver->step = fps_solver_single_unit_step(context, FPS_KIND_SOLVE);
    } else {
        driver->iterations += context->totals != NULL && driver->step.kind == FPS_KIND_SOLVE;
        driver->step =
            fps_solver_sum_step(context, context->records * fps_solver_value_bound(context));
        driver->rounds_left = fmin((double)(context->job->iterations - driver->iterations) + 1,
                                   fmax((double)driver->iterations, 20));
    }
    return true;
}

/* The context's training records without their factors. `copy` receives any new values. */
static struct fps_examples unscaled(const struct fps_update_context *context, float **copy)
{
    const struct fps_plan *plan = context->update->plan;
    struct fps_examples e = context->examples;
    if (plan->row_scales.count == 0)
        return e;
    g_autofree double *factors = g_new(double, e.columns + 1);
    for (size_t c = 0; c < e.columns; c++)
        factors[c] = fps_row_scale_of(plan, e.features[c]).factor;
    size_t count = e.starts != NULL ? e.starts[e.records] : (size_t)e.records * e.columns;
    *copy = g_new(float, count + 1);
    for (size_t i = 0; i < count; i++)
        (*copy)[i] =
            (float)((e.bytes != NULL ? (float)e.bytes[i] * e.scale : fps_entry_value(e.values, i)) /
                    factors[e.starts != NULL ? e.indices[i] : i % e.columns]);
    e.values = *copy;
    e.bytes = NULL;
    return e;
}

/* Sets `centres` without any factors. */
static void seed(const struct fps_update_context *context, double *centres)
{
    g_autofree float *copy = NULL;
    const struct fps_examples *examples = (struct fps_examples[]){unscaled(context, &copy)};
    size_t count = context->net->widths[0];
    struct fps_random random = fps_random_stream(context->update->job->seed, 0, 0);
    g_autofree uint32_t *picks = g_new0(uint32_t, count);
    g_autofree float *values = g_new(float, (size_t)examples->columns + 1);
    fps_kmeans_pick_centres(examples, &random, count, picks);
    for (size_t k = 0; k < count; k++) {
        fps_kmeans_unpack(examples, picks[k], values);
        for (size_t c = 0; c < examples->columns; c++)
            if (examples->features[c] != FPS_NO_FEATURE)
                centres[examples->features[c] * count + k] = values[c];
    }
}

/* A centre without records stays where it is. */
static bool solve(const struct fps_update_context *context, fps_contribution *out,
                  G_GNUC_UNUSED GError **error)
{
    const struct fps_update *update = context->update;
    size_t count = context->net->widths[0], cells = context->net->features * count;
    g_assert(count > 0);
    const double *sums = update->tables[FPS_TABLE_SUMS],
                 *earlier = update->tables[FPS_TABLE_WEIGHTS];
    double *centres =
        memset(fps_contribution_assign(out, FPS_TABLE_WEIGHTS, 0, context->net->features + 1), 0,
               (cells + count) * sizeof(double));
    if (update->step->kind == FPS_KIND_SEED && context->examples.records > 0)
        seed(context, centres);
    for (size_t row = 0; row < context->net->features; row++) {
        double factor = fps_row_scale_of(update->plan, row).factor;
        for (size_t k = 0, i = row * count; k < count; k++, i++) {
            if (update->step->kind == FPS_KIND_SOLVE)
                centres[i] =
                    sums[cells + k] > 0 ? sums[i] / sums[cells + k] / factor : earlier[i] * factor;
            centres[cells + k] -= centres[i] * centres[i] / 2;
            centres[i] /= factor;
        }
    }
    return true;
}

/* The loss is the squared distance minus ‖x‖², so adding ‖x‖² gives the inertia. */
static bool sum_clusters(const struct fps_update_context *context, G_GNUC_UNUSED GError **error)
{
    fps_update_sum_gradient(context, context->net);
    g_autofree float *copy = NULL;
    struct fps_examples examples = unscaled(context, &copy);
    context->totals[FPS_TOTAL_LOSS] += fps_examples_compute_stats(&examples).squares;
    return true;
}

static double passes(const fps_job *job)
{
    return fmin((double)job->iterations, TYPICAL_PASSES);
}

static const struct fps_solver lloyd = {
    .kinds = FPS_KIND_BIT(SEED) | FPS_KIND_BIT(SUM) | FPS_KIND_BIT(SOLVE),
    .tables = FPS_TABLE_SUMS + 1,
    .next = next,
    .sum = sum_clusters,
    .solve = solve,
    .name = "Lloyd's method",
    .passes = passes,
};

static bool apply_defaults(fps_job *job, G_GNUC_UNUSED GError **error)
{
    struct fps_learner_params *params = job->params;
    params->loss = FPS_LOSS_NEAREST;
    params->intercept = true;
    return true;
}

static uint64_t min_unit_records(const struct fps_learner_params *params)
{
    return MAX(SEED_RECORDS, SEED_RECORDS_PER_CLUSTER * params->clusters);
}

static bool check_start(const fps_job *job, const struct fps_plan *plan, GError **error)
{
    const struct fps_learner_params *params = job->params;
    double records = plan->units.at->moments[0];
    double total = fps_plan_metadata(plan, FPS_META_TRAINING);
    bool fits_one_unit = total >= (double)params->clusters;
    return job->init != NULL || records >= (double)params->clusters ||
           fps_fail(
               error, FPS_INVALID, "params.clusters: is more than the count of records, %.0f%s",
               fits_one_unit ? records : total, fits_one_unit ? " in a unit; lower units" : "");
}

static void format_centres(const void *context, size_t first, size_t end, GString *text)
{
    const struct fps_trained_net *trained = context;
    int digits = trained->codes->rows.count > 0 ? FPS_MAX_DIGITS : FPS_FLOAT_DIGITS;
    for (size_t k = first; k < end; k++) {
        g_string_append_printf(text, "%zu", k);
        for (size_t feature = 0; feature < trained->net->features; feature++)
            fps_tsv_append_number(
                text,
                fps_decimal_round(
                    fps_npy_matrix_cell(&trained->table, feature * trained->table.shape.width + k),
                    digits));
        g_string_append_c(text, '\n');
    }
}

static bool write_centres(const struct fps_trained_net *trained, GString *headline, GError **error)
{
    uint32_t clusters = trained->net->widths[0];
    g_string_append_printf(headline, ", %" PRIu32 " cluster%s", clusters, fps_plural(clusters));
    g_autoptr(GString) header = g_string_new("cluster");
    g_autoptr(GString) name = g_string_new(NULL);
    for (size_t feature = 0; feature < trained->net->features; feature++)
        fps_tsv_append_text(g_string_append_c(header, '\t'),
                            fps_net_feature_name(trained, feature, name));
    return fps_tsv_write(
        trained->folder, "centers.tsv", header->str,
        &(struct fps_tsv_lines){clusters, format_centres, trained, trained->threads}, error);
}

static const struct fps_learner_model model = {
    .solver = &lloyd,
    .ignores_labels = true,
    .encoding_scope = FPS_ENCODE_EXTREMES,
    .apply_defaults = apply_defaults,
    .min_unit_records = min_unit_records,
    .check_start = check_start,
    .write = write_centres,
};

const struct fps_app fps_kmeans_app = {
    FPS_LEARNER(&model, fps_learner_params),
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
};
