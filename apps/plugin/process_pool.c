#include "apps/plugin/process_pool.h"

#include "apps/plugin/child.h"
#include "apps/plugin/model.h"
#include "apps/plugin/unit.h"
#include "common/base/text.h"
#include "common/store/atomic_file.h"

#include <unistd.h>

#define CHILD_BYTES 0x1p21 /* what a child does not share with the worker */

struct fps_process_pool {
    const struct fps_worker_env *env;
    FPS_LIST(struct fps_child) children; /* by thread */
    char *tmpdir;                        /* NULL without the sandbox */

    GMutex lock; /* guards what follows */
    struct fps_region table;
    uint64_t table_round; /* the round whose rows `table` holds, plus one */
    GError *failure;
    atomic_bool failed;
};

static bool start_child(fps_process_pool *pool, struct fps_child *child, const fps_job *job,
                        const struct fps_plan *plan, GError **error)
{
    const struct fps_plugin_params *params = job->params;
    size_t unit_bytes = 1;
    FPS_EACH (unit, plan->units)
        unit_bytes = MAX(unit_bytes, unit->size_bytes);
    if (!fps_region_open(&child->unit, unit_bytes, false, error) ||
        !fps_region_open(&child->shm, sizeof(struct fps_plugin_shm) + pool->table.size_bytes, true,
                         error))
        return false;
    *(struct fps_plugin_shm *)child->shm.at = (struct fps_plugin_shm){
        .worker = getpid(),
        .seed = job->seed,
        .rows = plan->tables.at[FPS_PLUGIN_ROWS].rows,
        .width = params->width,
        .resumes = job->init != NULL,
    };
    g_autofree char *file = g_strconcat(params->name, ".so", NULL);
    g_autofree char *path = g_build_filename(pool->env->plugin_dir, file, NULL);
    g_autofree char *own =
        fps_json_line(params->own != NULL ? json_copy(params->own) : json_object());
    struct fps_child_options options = {path, own, &pool->env->plugin_access, pool->tmpdir,
                                        &pool->table};
    return fps_child_start(child, &options, error);
}

static bool make_tmpdir(fps_process_pool *pool, GError **error)
{
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "flexps-plugin-XXXXXX", NULL);
    if (g_mkdtemp(path) == NULL)
        return fps_fail_errno(error, FPS_FAILED,
                              "cannot create a folder in the worker's TMPDIR, %s", g_get_tmp_dir());
    pool->tmpdir = g_canonicalize_filename(path, NULL);
    return true;
}

static bool start_children(fps_process_pool *pool, const fps_job *job, const struct fps_plan *plan,
                           GError **error)
{
    if (pool->env->plugin_dir == NULL)
        return fps_fail(error, FPS_FAILED,
                        "this worker has no plug-in folder; give it one with --plugin-dir");
    if (pool->env->plugin_access.sandbox == FPS_SANDBOX_ON && !make_tmpdir(pool, error))
        return false;
    if (!fps_region_open(&pool->table, fps_table_bytes(&plan->tables.at[FPS_PLUGIN_ROWS]), false,
                         error))
        return false;
    FPS_EACH (child, pool->children)
        if (!start_child(pool, child, job, plan, error))
            return false;
    FPS_EACH (child, pool->children)
        if (!fps_child_await(child, pool->env->stopping, &pool->failed, error))
            return false;
    return true;
}

double fps_process_pool_bytes(const struct fps_plan *plan, unsigned threads)
{
    const struct fps_table *table = &plan->tables.at[FPS_PLUGIN_ROWS];
    struct fps_unit_sizes largest = fps_unit_sizes_of(plan, 0);
    double results_bytes = largest.parameters * (double)table->width * sizeof(double);
    return (double)fps_table_bytes(table) + threads * CHILD_BYTES +
           MIN(threads, largest.units) * (largest.input_bytes + results_bytes);
}

fps_process_pool *fps_process_pool_new(const fps_job *job, const struct fps_plan *plan,
                                       const struct fps_worker_env *env, GError **error)
{
    g_autoptr(fps_process_pool) pool = g_new0(fps_process_pool, 1);
    pool->env = env;
    g_mutex_init(&pool->lock);
    fps_list_reset(pool->children, env->threads);
    return start_children(pool, job, plan, error) ? g_steal_pointer(&pool) : NULL;
}

void fps_process_pool_free(fps_process_pool *pool)
{
    FPS_EACH (child, pool->children)
        fps_child_clear(child);
    fps_list_clear(pool->children);
    if (pool->tmpdir != NULL)
        fps_remove_tree(pool->tmpdir);
    g_free(pool->tmpdir);
    fps_region_close(&pool->table);
    g_clear_error(&pool->failure);
    g_mutex_clear(&pool->lock);
    g_free(pool);
}

void fps_process_pool_describe(const fps_process_pool *pool, struct fps_worker_state *worker_state)
{
    const struct fps_plugin_shm *shm = pool->children.at[0].shm.at;
    worker_state->metric_names = g_strndup(shm->metric_names, sizeof shm->metric_names);
    worker_state->plugin = shm->file_digest;
}

/* Updates that run at once are of one round, so no child is reading while this copies. */
static void share_table(fps_process_pool *pool, const struct fps_update *update)
{
    const void *cells = update->tables[FPS_PLUGIN_ROWS];
    g_mutex_lock(&pool->lock);
    if (cells != NULL && pool->table_round != update->round + 1) {
        memcpy(pool->table.at, cells, pool->table.size_bytes);
        pool->table_round = update->round + 1;
    }
    g_mutex_unlock(&pool->lock);
}

static void prefix_parameter_id(const struct fps_plugin_shm *shm, const void *input, GError **error)
{
    struct fps_plugin_unit unit = fps_plugin_unit_view(input);
    uint32_t parameter = shm->parameter;
    if (parameter >= unit.shape.parameters)
        return;
    g_autofree char *id = fps_text_printable(fps_plugin_unit_id(&unit, parameter));
    g_prefix_error(error, "parameter \"%s\": ", id);
}

static bool run_in_child(fps_process_pool *pool, const struct fps_update *update,
                         uint64_t iteration, GError **error)
{
    const struct fps_child *child = &pool->children.at[update->thread];
    struct fps_plugin_shm *shm = child->shm.at;
    if (update->input_bytes > child->unit.size_bytes)
        return fps_fail(error, FPS_INVALID, "the unit is larger than the plan says");
    share_table(pool, update);
    memcpy(child->unit.at, update->input, update->input_bytes);
    shm->iteration = iteration;
    shm->parameter = FPS_NO_PARAMETER;
    fps_child_wake(child);
    if (fps_child_await(child, pool->env->stopping, &pool->failed, error))
        return true;
    prefix_parameter_id(shm, update->input, error);
    return false;
}

const struct fps_plugin_shm *fps_process_pool_run(fps_process_pool *pool,
                                                  const struct fps_update *update,
                                                  uint64_t iteration, GError **error)
{
    g_autoptr(GError) failure = NULL;
    if (!pool->failed && run_in_child(pool, update, iteration, &failure))
        return pool->children.at[update->thread].shm.at;
    g_mutex_lock(&pool->lock);
    if (pool->failure == NULL)
        pool->failure = g_steal_pointer(&failure);
    pool->failed = true;
    g_propagate_error(error, g_error_copy(pool->failure));
    g_mutex_unlock(&pool->lock);
    return NULL;
}
