#include "apps/pagerank/pagerank.h"

#include "apps/pagerank/kernel.h"
#include "apps/pagerank/model.h"

#include <math.h>

enum total {
    TOTAL_RESIDUAL,
    TOTAL_DANGLING_RANK,
    TOTALS,
};

enum {
    ARG_DANGLING_RANK = 0,
    METRIC_RESIDUAL = 0,
};

static bool apply_defaults(fps_job *job, G_GNUC_UNUSED GError **error)
{
    if (job->iterations == 0)
        job->iterations = fps_pagerank_default_iterations(job->params);
    return true;
}

static bool check_plan(const fps_job *job, const struct fps_plan *plan, GError **error)
{
    const struct fps_pagerank_params *params = job->params;
    size_t tables = params->personalize != NULL ? 2 : 1;
    bool fits = plan->tables.count == tables && plan->tables.at[FPS_SHARES].in_model;
    FPS_EACH (table, plan->tables)
        fits = fits && table->type == fps_pagerank_cell_type(params) && table->width == 1 &&
               table->rows == plan->tables.at[FPS_SHARES].rows && table->rows <= UINT32_MAX;
    FPS_EACH (unit, plan->units)
        fits = fits && unit->group == 0;
    return fits || fps_fail(error, FPS_INVALID, "the plan is not that of this PageRank job");
}

static bool check_unit(const fps_job *job, const struct fps_plan *plan, const void *input,
                       size_t input_bytes, GError **error)
{
    const struct fps_pagerank_params *params = job->params;
    return fps_pagerank_unit_check(input, input_bytes, params->weighted,
                                   plan->tables.at[FPS_SHARES].rows, error);
}

/* The residual shrinks geometrically, at worst by the damping. `previous` may be NaN. */
static double rounds_to_converge(const struct fps_pagerank_params *params, double previous,
                                 double residual)
{
    double decay = fmin(residual / previous, params->damping);
    if (params->tolerance == 0 || decay >= 1)
        return INFINITY;
    return fmax(ceil(log(params->tolerance / residual) / log(decay)), 1);
}

static bool next_round(const fps_job *job, const struct fps_plan *plan, const double *totals,
                       struct fps_driver *driver, GError **error)
{
    const struct fps_pagerank_params *params = job->params;
    double previous = driver->metrics[METRIC_RESIDUAL];
    double residual = 1;
    double dangling_rank = fps_plan_metadata(plan, FPS_FIRST_DANGLING_RANK);
    if (totals != NULL) {
        driver->iterations++;
        driver->metrics[METRIC_RESIDUAL] = residual = totals[TOTAL_RESIDUAL];
        dangling_rank = totals[TOTAL_DANGLING_RANK];
    }
    if (!isfinite(residual) || !isfinite(dangling_rank))
        return fps_fail(error, FPS_FAILED, "the ranks are no longer finite numbers");

    if (residual < params->tolerance)
        driver->stop_reason = "converged";
    else if (driver->iterations >= job->iterations)
        driver->stop_reason = "iterations";
    driver->rounds_left = fmin(rounds_to_converge(params, previous, residual),
                               (double)(job->iterations - driver->iterations));
    driver->step = (struct fps_step){
        .args[ARG_DANGLING_RANK] = dangling_rank,
        .tables[FPS_SHARES] = {.read = true, .combine = FPS_ASSIGN},
        .tables[FPS_TELEPORT] = {.read = params->personalize != NULL},
    };
    return true;
}

static bool tests_convergence(const fps_job *job)
{
    return ((const struct fps_pagerank_params *)job->params)->tolerance > 0;
}

/* Turns the sums over in-arcs into the unit's new shares and its part of the totals. */
static void assign_shares(const struct fps_update *update, const struct fps_pagerank_unit *unit,
                          const double *sums, fps_contribution *out)
{
    const struct fps_pagerank_params *params = update->job->params;
    enum fps_cell_type type = fps_pagerank_cell_type(params);
    const void *old_shares = update->tables[FPS_SHARES];
    const void *teleport = params->personalize != NULL ? update->tables[FPS_TELEPORT] : NULL;
    double evenly = 1 / (double)update->plan->tables.at[FPS_SHARES].rows;
    double damping = params->damping;
    double jumping = 1 - damping + damping * update->step->args[ARG_DANGLING_RANK];

    size_t first = unit->shape.first_vertex;
    void *shares = fps_contribution_assign(out, FPS_SHARES, first, unit->shape.vertices);
    double residual = 0;
    double dangling_rank = 0;
    for (size_t v = 0; v < unit->shape.vertices; v++) {
        double jump_share = teleport != NULL ? fps_cell_get(teleport, type, first + v) : evenly;
        double scale = fps_rank_per_share(unit->out_weights[v]);
        fps_cell_set(shares, type, v, (damping * sums[v] + jumping * jump_share) / scale);
        /* The totals describe the share as it was rounded, which is what the next round sees. */
        double share = fps_cell_get(shares, type, v);
        residual += fabs(share - fps_cell_get(old_shares, type, first + v)) * scale;
        dangling_rank += share * (unit->out_weights[v] == 0);
    }
    fps_contribution_totals(out)[TOTAL_RESIDUAL] = residual;
    fps_contribution_totals(out)[TOTAL_DANGLING_RANK] = dangling_rank;
}

/* A unit reads the rows of its own vertices, and the shares of their arcs' sources. */
static bool reads(const struct fps_update *update, size_t table, struct fps_read_set read_set)
{
    const struct fps_pagerank_params *params = update->job->params;
    struct fps_pagerank_unit unit = fps_pagerank_unit_view(update->input, params->weighted);
    for (uint64_t v = 0; v < unit.shape.vertices; v++)
        fps_read_set_add(read_set, unit.shape.first_vertex + v);
    const uint16_t *offset = unit.offsets;
    for (size_t g = 0; table == FPS_SHARES && g < unit.shape.groups; g++) {
        uint64_t first = (uint64_t)unit.groups[g].block * FPS_BLOCK_VERTICES;
        for (const uint16_t *end = offset + unit.groups[g].strips * unit.groups[g].length;
             offset < end; offset++)
            fps_read_set_add(read_set, first + *offset);
    }
    return true;
}

static bool update_unit(const struct fps_update *update, fps_contribution *out,
                        G_GNUC_UNUSED GError **error)
{
    const struct fps_pagerank_params *params = update->job->params;
    struct fps_pagerank_unit unit = fps_pagerank_unit_view(update->input, params->weighted);
    g_autofree double *sums = g_new0(double, unit.shape.vertices);
    fps_pagerank_kernel *kernel = fps_pagerank_best_kernel();
    kernel(&unit, update->tables[FPS_SHARES], fps_pagerank_cell_type(params), sums);
    assign_shares(update, &unit, sums, out);
    return true;
}

/* A unit's own rows are consecutive, so they add at most two pages to their size. */
static struct fps_memory_needs memory(G_GNUC_UNUSED const fps_job *job, const struct fps_plan *plan,
                                      unsigned threads)
{
    const struct fps_table *shares = &plan->tables.at[FPS_SHARES];
    struct fps_unit_sizes largest = fps_unit_sizes_of(plan, 0);
    double shares_bytes = (double)fps_table_bytes(shares),
           teleports = (double)plan->tables.count - 1;
    double own_bytes = largest.parameters * (double)fps_cell_bytes(shares);
    return (struct fps_memory_needs){
        .scratch_bytes = fmin(threads * largest.parameters, (double)shares->rows) * sizeof(double),
        .rows_bytes = fps_cached_tables_bytes(plan),
        .output_bytes = shares_bytes,
        .unit_rows_bytes = fps_cached_rows_bytes(shares, largest.records + 2) + own_bytes +
                           teleports * (own_bytes + fps_cached_rows_bytes(shares, 2)),
        .unit_output_bytes = own_bytes,
        .assigned_bytes = shares_bytes,
        .constant_bytes = teleports * shares_bytes,
    };
}

const struct fps_app fps_pagerank_app = {
    .name = "pagerank",
    .summary = "ranks the vertices of a graph",
    .formats = (const char *const[]){"edges", "mtx", "adjacency", "jsonl", NULL},
    .metrics = (const char *const[]){"residual", NULL},
    .layout = 1,
    .totals = TOTALS,
    .init_files = (const char *const[]){FPS_RANKS_FILE, NULL},
    .settings = fps_pagerank_settings,
    .params_bytes = sizeof(struct fps_pagerank_params),
    .preparation_params = (const char *const[]){"undirected", "weighted", NULL},
    .apply_defaults = apply_defaults,
    .prepare = fps_pagerank_prepare,
    .start = fps_pagerank_start,
    .check_plan = check_plan,
    .check_unit = check_unit,
    .next_round = next_round,
    .tests_convergence = tests_convergence,
    .memory = memory,
    .reads = reads,
    .update = update_unit,
    .write = fps_pagerank_write,
};
