/* The app `plugin`: runs a user's own update function over a graph. Each vertex is a parameter with
 * one row of doubles, and its in-arcs are its records. The first round initializes the rows, and
 * each further round is an iteration. Only workers have the plug-in, so only they can check a job
 * against it. */
#include "apps/plugin/model.h"
#include "apps/plugin/process_pool.h"
#include "apps/plugin/unit.h"

enum kind {
    KIND_UPDATE,
    KIND_INIT,
};

/* These totals detect workers whose plug-in files differ. Totals can only be summed, so each unit
 * adds a hash of the file that it ran, and a checksum of that hash and its own number. If all ran
 * the same file, the mean hash reproduces the sum of the checksums. */
enum total {
    TOTAL_FILE_HASH,
    TOTAL_CHECKSUM,
    TOTAL_CHANGED_ROWS,
    TOTAL_METRICS,
    TOTALS = TOTAL_METRICS + FLEXPS_MOST_METRICS,
};

enum {
    ARG_ITERATION = 0,
    HASH_BITS = 36, /* a sum over all units is exact in a double */
    MAX_WIDTH = 65536,
};

enum scalar {
    SCALAR_FILE_HASH,
    SCALAR_CHANGED_ROWS,
};

G_STATIC_ASSERT((int)FLEXPS_MOST_METRICS == FPS_MAX_METRICS && (int)TOTALS <= FPS_MAX_TOTALS);

static bool parse_name(const struct fps_setting *setting, json_t *value,
                       const struct fps_setting_origin *origin, void *field, GError **error)
{
    const char *name = json_string_value(value);
    if (name == NULL || !g_regex_match_simple("^[A-Za-z0-9_][A-Za-z0-9_-]{0,63}\\z", name, 0, 0))
        return fps_setting_expected("a plug-in's plain name, without a folder or \".so\"", value,
                                    error);
    return fps_type_text.parse(setting, value, origin, field, error);
}

static json_t *dump_name(const struct fps_setting *setting, const void *field)
{
    return fps_type_text.dump(setting, field);
}

static void clear_name(const struct fps_setting *setting, void *field)
{
    fps_type_text.clear(setting, field);
}

static const struct fps_setting_type fps_type_plugin_name = {
    parse_name, dump_name, clear_name,
    "{\"type\": \"string\", \"pattern\": \"^[A-Za-z0-9_][A-Za-z0-9_-]{0,63}$\"}"};

typedef struct fps_plugin_params params_t;

static const struct fps_setting settings[] = {
    FPS_SETTING(params_t, name, plugin_name,
                .help = "the plug-in: NAME.so in each worker's plug-in folder"),
    FPS_COUNT(params_t, width, 1, 1, MAX_WIDTH, "the numbers in each row"),
    FPS_SETTING(params_t, undirected, optional_flag,
                .help = "each edge is a record of both its ends; by default, if the file says so"),
    FPS_FLAG(params_t, weighted, false, "read a weight for each edge"),
    FPS_FLAG(params_t, stop_early, true, "stop once an iteration changes no row"),
    {.name = FPS_OTHER_KEYS,
     .type = &fps_type_object,
     .offset = offsetof(params_t, own),
     .help = "the plug-in's own"},
    {0},
};

static bool check_named(const fps_job *job, GError **error)
{
    const params_t *params = job->params;
    return params->name != NULL ||
           fps_fail(error, FPS_INVALID, "params.name: missing; it names the plug-in to run");
}

static bool prepare(const fps_job *job, const struct fps_data *data, fps_plan_builder *builder,
                    GError **error)
{
    return check_named(job, error) && fps_plugin_prepare(job, data, builder, error);
}

static bool check_plan(const fps_job *job, const struct fps_plan *plan, GError **error)
{
    const params_t *params = job->params;
    bool fits = plan->tables.count == 1;
    FPS_EACH (table, plan->tables)
        fits = fits && table->type == FPS_F64 && table->width == params->width &&
               table->rows <= UINT32_MAX && table->in_model;
    FPS_EACH (unit, plan->units)
        fits = fits && unit->group == 0;
    return check_named(job, error) &&
           (fits || fps_fail(error, FPS_INVALID, "the plan is not that of this plug-in job"));
}

static bool check_unit(G_GNUC_UNUSED const fps_job *job, const struct fps_plan *plan,
                       const void *input, size_t input_bytes, GError **error)
{
    return fps_plugin_unit_check(input, input_bytes, plan->tables.at[FPS_PLUGIN_ROWS].rows, error);
}

static double checksum_of(double file_hash, uint64_t unit)
{
    return (double)(fps_random_stream((uint64_t)file_hash, 0, unit).state >> (64 - HASH_BITS));
}

static bool ran_one_file(const struct fps_plan *plan, const double *totals, double file_hash)
{
    if (!(file_hash >= 0 && file_hash < ldexp(1, HASH_BITS)))
        return false;
    double expected = 0;
    for (size_t unit = 0; unit < plan->units.count; unit++)
        expected += checksum_of(file_hash, unit);
    return totals[TOTAL_CHECKSUM] == expected;
}

/* If fewer rows changed than in the iteration before, assumes that their number keeps falling at
 * that rate. */
static double rounds_to_converge(double previous_rows, double changed_rows)
{
    if (changed_rows <= 0 || changed_rows >= previous_rows)
        return INFINITY;
    return 1 + ceil(log(changed_rows) / log(previous_rows / changed_rows));
}

/* Counts an iteration, and returns how many more the rows are expected to change for. */
static double count_iteration(const params_t *params, const double *totals,
                              struct fps_driver *driver)
{
    double previous_rows = driver->scalars[SCALAR_CHANGED_ROWS];
    double changed_rows = driver->scalars[SCALAR_CHANGED_ROWS] = totals[TOTAL_CHANGED_ROWS];
    driver->iterations++;
    memcpy(driver->metrics, totals + TOTAL_METRICS, sizeof driver->metrics);
    if (params->stop_early && changed_rows == 0)
        driver->stop_reason = "converged";
    return params->stop_early ? rounds_to_converge(previous_rows, changed_rows) : INFINITY;
}

static bool tests_convergence(const fps_job *job)
{
    return ((const params_t *)job->params)->stop_early;
}

static bool next_round(const fps_job *job, const struct fps_plan *plan, const double *totals,
                       struct fps_driver *driver, GError **error)
{
    const params_t *params = job->params;
    if (totals == NULL) {
        driver->rounds_left = 1;
        driver->step = (struct fps_step){
            .kind = KIND_INIT,
            .tables[FPS_PLUGIN_ROWS] = {.read = job->init != NULL, .combine = FPS_ASSIGN}};
        return true;
    }
    bool was_init = driver->step.kind == KIND_INIT;
    if (was_init)
        driver->scalars[SCALAR_FILE_HASH] = totals[TOTAL_FILE_HASH] / (double)plan->units.count;
    if (!ran_one_file(plan, totals, driver->scalars[SCALAR_FILE_HASH]))
        return fps_fail(error, FPS_FAILED,
                        "the workers' copies of %s.so differ; give them all the same file",
                        params->name);
    double to_converge = was_init ? INFINITY : count_iteration(params, totals, driver);
    if (driver->stop_reason == NULL && driver->iterations >= job->iterations)
        driver->stop_reason = "iterations";
    driver->rounds_left = fmin(to_converge, (double)(job->iterations - driver->iterations));
    driver->step =
        (struct fps_step){.kind = KIND_UPDATE,
                          .args[ARG_ITERATION] = (double)driver->iterations + 1,
                          .tables[FPS_PLUGIN_ROWS] = {.read = true, .combine = FPS_ASSIGN}};
    return true;
}

static bool fail_in_plugin(const fps_job *job, GError **error)
{
    const params_t *params = job->params;
    return fps_fail_within(error, "plug-in %s: ", params->name);
}

static struct fps_memory_needs memory(const fps_job *job, const struct fps_plan *plan,
                                      unsigned threads)
{
    const params_t *params = job->params;
    double table_bytes = (double)fps_table_bytes(&plan->tables.at[FPS_PLUGIN_ROWS]);
    return (struct fps_memory_needs){
        .scratch_bytes = fps_process_pool_bytes(plan, threads),
        .rows_bytes = fps_cached_tables_bytes(plan),
        .output_bytes = table_bytes,
        .unit_rows_bytes = fps_cached_tables_bytes(plan),
        .unit_output_bytes =
            fps_unit_sizes_of(plan, 0).parameters * (double)params->width * sizeof(double),
        .assigned_bytes = table_bytes,
    };
}

static bool open_pool(const fps_job *job, const struct fps_plan *plan,
                      const struct fps_worker_env *env, struct fps_worker_state *worker_state,
                      GError **error)
{
    worker_state->self = fps_process_pool_new(job, plan, env, error);
    if (worker_state->self == NULL)
        return fail_in_plugin(job, error);
    fps_process_pool_describe(worker_state->self, worker_state);
    return true;
}

static void close_pool(void *pool)
{
    fps_process_pool_free(pool);
}

static bool update_unit(const struct fps_update *update, fps_contribution *out, GError **error)
{
    const params_t *params = update->job->params;
    const struct fps_plugin_shm *shm = fps_process_pool_run(
        update->state_on_worker, update, (uint64_t)update->step->args[ARG_ITERATION], error);
    if (shm == NULL)
        return fail_in_plugin(update->job, error);
    struct fps_plugin_shape shape = fps_plugin_unit_view(update->input).shape;
    memcpy(fps_contribution_assign(out, FPS_PLUGIN_ROWS, shape.first, shape.parameters), shm->cells,
           shape.parameters * params->width * sizeof(double));
    fps_contribution_add_cpu_seconds(out, shm->cpu_seconds);

    double *totals = fps_contribution_totals(out);
    uint64_t file_hash = 0;
    memcpy(&file_hash, shm->file_digest.bytes, sizeof file_hash);
    totals[TOTAL_FILE_HASH] = (double)(file_hash >> (64 - HASH_BITS));
    totals[TOTAL_CHECKSUM] = checksum_of(totals[TOTAL_FILE_HASH], update->unit);
    totals[TOTAL_CHANGED_ROWS] = shm->changed_rows;
    memcpy(totals + TOTAL_METRICS, shm->metrics, sizeof shm->metrics);
    return true;
}

const struct fps_app fps_plugin_app = {
    .name = "plugin",
    .computes_in_child = true,
    .summary = "runs an update function of your own over a graph",
    .formats = (const char *const[]){"edges", "mtx", "adjacency", "jsonl", NULL},
    .metrics = (const char *const[]){NULL},
    .default_iterations = 20,
    .layout = 1,
    .totals = TOTALS,
    .init_files = (const char *const[]){FPS_PLUGIN_ROWS_FILE, NULL},
    .settings = settings,
    .params_bytes = sizeof(params_t),
    .preparation_params = (const char *const[]){"undirected", "weighted", NULL},
    .prepare = prepare,
    .start = fps_plugin_start,
    .check_plan = check_plan,
    .check_unit = check_unit,
    .next_round = next_round,
    .tests_convergence = tests_convergence,
    .memory = memory,
    .open = open_pool,
    .close = close_pool,
    .update = update_unit,
    .write = fps_plugin_write,
};
