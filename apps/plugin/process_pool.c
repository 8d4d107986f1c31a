#include "apps/plugin/process_pool.h"

#include "apps/plugin/child.h"
#include "apps/plugin/model.h"
#include "apps/plugin/unit.h"
#include "common/base/text.h"
#include "common/os/daemon.h"

#include <unistd.h>

struct fps_process_pool {
    const struct fps_worker_env *host;
    FPS_LIST(struct fps_child) children; /* by thread */

    GMutex lock; /* guards what follows */
    struct fps_region table;
    uint64_t table_round; /* whose rows it holds, plus one */
    GError *failure;
    atomic_bool failed;
};

static bool start_child(fps_process_pool *crew, struct fps_child *child, const fps_job *job,
                        const struct fps_plan *plan, GError **error)
{
    const struct fps_plugin_params *params = job->params;
    size_t unit_bytes = 1;
    FPS_EACH (unit, plan->units)
        unit_bytes = MAX(unit_bytes, unit->size_bytes);
    if (!fps_region_open(&child->unit, unit_bytes, false, error) ||
        !fps_region_open(&child->tray, sizeof(struct fps_plugin_shm) + crew->table.size_bytes, true,
                         error))
        return false;
    *(struct fps_plugin_shm *)child->tray.at = (struct fps_plugin_shm){
        .worker = getpid(),
        .seed = job->seed,
        .rows = plan->tables.at[FPS_PLUGIN_ROWS].rows,
        .width = params->width,
        .resumes = job->init != NULL,
    };
    g_autofree char *file = g_strconcat(params->name, ".so", NULL);
    g_autofree char *path = g_build_filename(crew->host->plugin_dir, file, NULL);
    g_autofree char *own =
        fps_json_line(params->own != NULL ? json_copy(params->own) : json_object());
    return fps_child_start(child, path, own, &crew->table, error);
}

static bool start_children(fps_process_pool *crew, const fps_job *job, const struct fps_plan *plan,
                           GError **error)
{
    if (crew->host->plugin_dir == NULL)
        return fps_fail(error, FPS_FAILED,
                        "this worker has no plug-in folder; give it one with --plugin-dir");
    struct fps_mem_budget room = {"this worker", fps_machine_memory_bytes(),
                                  .table_copies = FPS_WORKER_TABLE_COPIES + 1};
    if (!fps_plan_check_memory(plan, &room, error) ||
        !fps_region_open(&crew->table, fps_table_bytes(&plan->tables.at[FPS_PLUGIN_ROWS]), false,
                         error))
        return false;
    FPS_EACH (child, crew->children)
        if (!start_child(crew, child, job, plan, error))
            return false;
    FPS_EACH (child, crew->children)
        if (!fps_child_await(child, crew->host->stopping, &crew->failed, error))
            return false;
    return true;
}

fps_process_pool *fps_process_pool_new(const fps_job *job, const struct fps_plan *plan,
                                       const struct fps_worker_env *host, GError **error)
{
    g_autoptr(fps_process_pool) crew = g_new0(fps_process_pool, 1);
    crew->host = host;
    g_mutex_init(&crew->lock);
    fps_list_reset(crew->children, host->threads);
    return start_children(crew, job, plan, error) ? g_steal_pointer(&crew) : NULL;
}

void fps_process_pool_free(fps_process_pool *crew)
{
    FPS_EACH (child, crew->children)
        fps_child_clear(child);
    fps_list_clear(crew->children);
    fps_region_close(&crew->table);
    g_clear_error(&crew->failure);
    g_mutex_clear(&crew->lock);
    g_free(crew);
}

void fps_process_pool_describe(const fps_process_pool *crew, struct fps_worker_state *residence)
{
    const struct fps_plugin_shm *tray = crew->children.at[0].tray.at;
    residence->metric_names = g_strndup(tray->metric_names, sizeof tray->metric_names);
    residence->plugin = tray->file_digest;
}

/* Updates that run at once are of one round, so no child is reading while this copies. */
static void share_table(fps_process_pool *crew, const struct fps_update *update)
{
    const void *cells = update->tables[FPS_PLUGIN_ROWS];
    g_mutex_lock(&crew->lock);
    if (cells != NULL && crew->table_round != update->round + 1) {
        memcpy(crew->table.at, cells, crew->table.size_bytes);
        crew->table_round = update->round + 1;
    }
    g_mutex_unlock(&crew->lock);
}

static void blame_parameter(const struct fps_plugin_shm *tray, const void *input, GError **error)
{
    struct fps_plugin_unit unit = fps_plugin_unit_view(input);
    uint32_t parameter = tray->parameter;
    if (parameter >= unit.shape.parameters)
        return;
    g_autofree char *id = fps_text_printable(fps_plugin_unit_id(&unit, parameter));
    g_prefix_error(error, "parameter \"%s\": ", id);
}

static bool take_turn(fps_process_pool *crew, const struct fps_update *update, uint64_t iteration,
                      GError **error)
{
    const struct fps_child *child = &crew->children.at[update->thread];
    struct fps_plugin_shm *tray = child->tray.at;
    if (update->input_bytes > child->unit.size_bytes)
        return fps_fail(error, FPS_INVALID, "the unit is larger than the plan says");
    share_table(crew, update);
    memcpy(child->unit.at, update->input, update->input_bytes);
    tray->iteration = iteration;
    tray->parameter = FPS_NO_PARAMETER;
    fps_child_wake(child);
    if (fps_child_await(child, crew->host->stopping, &crew->failed, error))
        return true;
    blame_parameter(tray, update->input, error);
    return false;
}

const struct fps_plugin_shm *fps_process_pool_run(fps_process_pool *crew,
                                                  const struct fps_update *update,
                                                  uint64_t iteration, GError **error)
{
    g_autoptr(GError) problem = NULL;
    if (!crew->failed && take_turn(crew, update, iteration, &problem))
        return crew->children.at[update->thread].tray.at;
    g_mutex_lock(&crew->lock);
    if (crew->failure == NULL)
        crew->failure = g_steal_pointer(&problem);
    crew->failed = true;
    g_propagate_error(error, g_error_copy(crew->failure));
    g_mutex_unlock(&crew->lock);
    return NULL;
}
