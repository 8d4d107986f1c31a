#include "tests/support/app_runner.h"
#include "apps/api/site_data.h"

#include <math.h>
#include <string.h>

static GBytes *find_blob(app_runner *run, const struct fps_digest *digest)
{
    g_autoptr(GBytes) blob = run->builder->blobs.get(run->builder->blobs.self, digest, NULL);
    g_assert(blob != NULL);
    return blob; /* the plan builder owns it */
}

GBytes *app_runner_unit(app_runner *run, size_t unit)
{
    return find_blob(run, &run->builder->plan.units.at[unit].digest);
}

app_runner *app_runner_new(const char *job_text, GError **error)
{
    fps_job *job = fps_job_parse(job_text, error);
    if (job == NULL)
        return NULL;
    app_runner *run = g_new0(app_runner, 1);
    run->job = job;
    run->resources = (struct fps_resources){2, UINT64_C(1) << 30, g_get_tmp_dir()};
    run->builder = fps_plan_builder_new_in_memory();
    for (size_t m = 0; m < FPS_MAX_METRICS; m++)
        run->driver.metrics[m] = NAN;
    run->headline = g_string_new(NULL);
    run->env = (struct fps_worker_env){.threads = 1, .stopping = &run->stopping};
    return run;
}

void app_runner_free(app_runner *run)
{
    g_clear_pointer(&run->run_state, fps_run_state_free);
    g_clear_pointer(&run->registry, fps_shard_registry_free);
    FPS_EACH (site, run->sites)
        g_bytes_unref(site->input);
    fps_list_clear(run->sites);
    fps_driver_clear(&run->driver);
    fps_job_free(run->job);
    fps_plan_builder_free(run->builder);
    g_string_free(run->headline, TRUE);
    g_free(run);
}

static bool check_all(app_runner *run, GError **error)
{
    const struct fps_plan *plan = &run->builder->plan;
    if (!fps_plan_check(plan, error) || !run->job->app->check_plan(run->job, plan, error))
        return false;
    for (size_t unit = 0; unit < plan->units.count; unit++) {
        GBytes *input = app_runner_unit(run, unit);
        if (!run->job->app->check_unit(run->job, plan, g_bytes_get_data(input, NULL),
                                       g_bytes_get_size(input), error))
            return false;
    }
    return true;
}

bool app_runner_open_shards(app_runner *run, struct fps_shard_client *shard_client, GError **error)
{
    bool ok = fps_shard_client_open(shard_client, 0, error);
    for (size_t t = 0; ok && t < shard_client->plan->tables.count; t++) {
        const struct fps_digest *initial = &shard_client->plan->tables.at[t].initial;
        ok = !fps_digest_is_set(initial) ||
             fps_shard_client_load_table(shard_client, t, find_blob(run, initial), error);
    }
    return ok;
}

static bool append_shard(void *whole, const struct fps_chunk_batch *batch,
                         G_GNUC_UNUSED GError **error)
{
    GBytes *cells = batch->chunks.at[0].data;
    g_byte_array_append(whole, g_bytes_get_data(cells, NULL), (guint)g_bytes_get_size(cells));
    return true;
}

GBytes *test_copy_table(const struct fps_shard_client *shard_client, uint64_t round, size_t table)
{
    g_autoptr(GByteArray) whole = g_byte_array_new();
    bool ok = fps_shard_client_broadcast(shard_client, FPS_SHARD_SNAPSHOT, round, NULL) &&
              fps_shard_client_read_table(shard_client, round, table, 0,
                                          (struct fps_sink){append_shard, whole}, NULL);
    return ok ? g_byte_array_free_to_bytes(g_steal_pointer(&whole)) : NULL;
}

GBytes *app_runner_table(const app_runner *run, size_t table)
{
    return test_copy_table(&run->shard_client, run->driver.rounds, table);
}

static bool serve(void *registry, G_GNUC_UNUSED size_t server, enum fps_method method,
                  void *request, void *reply, GError **error)
{
    return fps_shard_registry_serve(registry, method, request, reply, error);
}

static bool build_plan(app_runner *run, GError **error)
{
    const struct fps_app *app = run->job->app;
    struct fps_data data = {0};
    bool ok = fps_job_open_data(run->job, run->resources, &data, error) &&
              app->prepare(run->job, &data, run->builder, error) &&
              app->start(run->job, &data, run->builder, error);
    fps_data_clear(&data);
    if (!ok || run->builder->choices == NULL)
        return ok;
    g_autoptr(fps_job) original = run->job;
    run->job = fps_job_with(original, run->builder->choices, NULL);
    return true;
}

static bool read_site(app_runner *run, const char *path, GArray *profiles, GError **error)
{
    const struct fps_site_hooks *hooks = run->job->app->sites;
    struct fps_data data = {0};
    bool ok = fps_site_open_data(run->job, path, run->resources, &data, error);
    if (ok && profiles != NULL) {
        GBytes *profile = hooks->profile(run->job, &data, error);
        fps_site_profiles_add(profiles, path, profile);
        ok = profile != NULL;
    } else if (ok) {
        ok = hooks->load(run->job, &data,
                         fps_plan_builder_artifact(run->builder, hooks->schema_artifact, NULL),
                         fps_list_add(run->sites), error);
    }
    fps_data_clear(&data);
    return ok;
}

bool app_runner_prepare_federated(app_runner *run, const char *const *paths, GError **error)
{
    g_autoptr(GArray) profiles = fps_site_profiles_new();
    bool ok = build_plan(run, error);
    for (size_t i = 0; ok && paths[i] != NULL; i++)
        ok = read_site(run, paths[i], profiles, error);
    ok = ok && fps_site_profiles_merge(profiles, run->job, run->builder, error);
    for (size_t i = 0; ok && paths[i] != NULL; i++)
        ok = read_site(run, paths[i], NULL, error);
    return ok;
}

bool app_runner_prepare(app_runner *run, GError **error)
{
    if (!build_plan(run, error) || !check_all(run, error))
        return false;
    run->registry = fps_shard_registry_new();
    run->shard_client =
        (struct fps_shard_client){0, &run->builder->plan, 1, serve, .self = run->registry};
    return app_runner_open_shards(run, &run->shard_client, error);
}

static struct fps_task next_task(app_runner *run)
{
    uint64_t round = run->driver.rounds;
    struct fps_task task = {.attempt = round + 1, .round = round, .step = run->driver.step};
    for (size_t t = 0; t < FPS_MAX_TABLES; t++)
        task.versions[t] = round + 1;
    for (size_t unit = 0; unit < run->builder->plan.units.count; unit++) {
        if (run->builder->plan.units.at[unit].group != task.step.group ||
            (task.step.single_unit && unit > 0))
            continue;
        *fps_list_add(task.units) = unit;
        if (run->job->app->has_state)
            *fps_list_add(task.states) = run->attempts[task.step.group];
    }
    run->attempts[task.step.group] = task.attempt;
    return task;
}

static bool run_attempt(app_runner *run, const struct fps_task *task, struct fps_report *report,
                        GError **error)
{
    g_autofree GBytes **inputs = g_new(GBytes *, task->units.count + 1);
    for (size_t i = 0; i < task->units.count; i++)
        inputs[i] = app_runner_unit(run, task->units.at[i]);
    bool ok = fps_run_state_begin(run->run_state, task, inputs, error);
    for (struct fps_pull pull = {0}; ok && fps_run_state_next_pull(run->run_state, 0, &pull);) {
        struct fps_chunk_batch batch = {0};
        ok = fps_shard_registry_serve(run->registry, FPS_TABLE_PULL, &pull, &batch, error) &&
             fps_run_state_insert(run->run_state, 0, &batch, error);
        fps_chunk_batch_clear(&batch);
        fps_wire_clear(&fps_pull_schema, &pull);
    }
    for (size_t i = 0; ok && i < task->units.count; i++)
        ok = fps_run_state_update(run->run_state, i, (unsigned)(i % run->env.threads), error);
    struct fps_pushes pushes = {0};
    ok = ok && fps_run_state_finish(run->run_state, &pushes, report, error);
    FPS_EACH (push, pushes.list)
        ok = ok && fps_shard_registry_serve(run->registry, FPS_TABLE_PUSH, push, NULL, error);
    struct fps_commit commit = {
        0, task->round, task->step,
        .accepted = {&(struct fps_accepted){task->attempt, .pushes = pushes.list.count}, 1}};
    for (size_t i = 0; ok && task->step.sampled && i < task->units.count; i++)
        commit.scale += report->totals.at[i * run->job->app->totals + FPS_TOTAL_WEIGHT];
    commit.scale = commit.scale != 0 ? 1 / commit.scale : 0;
    fps_pushes_clear(&pushes);
    return ok && fps_shard_client_commit(&run->shard_client, &commit, &run->driver.optimizer_stats,
                                         error);
}

bool app_runner_round(app_runner *run, GError **error)
{
    const struct fps_app *app = run->job->app;
    const struct fps_plan *plan = &run->builder->plan;
    struct fps_driver *driver = &run->driver;
    if (run->run_state == NULL &&
        ((run->run_state = fps_run_state_new(run->job, plan, 1, run->env, error)) == NULL ||
         !app->next_round(run->job, plan, NULL, driver, error)))
        return false;
    if (driver->stop_reason != NULL)
        return true;

    struct fps_task task = next_task(run);
    struct fps_report report = {0};
    fps_list_reset(report.cpu_seconds, task.units.count);
    bool ok = run_attempt(run, &task, &report, error);
    double totals[FPS_MAX_TOTALS] = {0};
    for (size_t i = 0; i < report.totals.count; i++)
        totals[i % app->totals] += report.totals.at[i];
    fps_wire_clear(&fps_task_schema, &task);
    fps_wire_clear(&fps_report_schema, &report);
    driver->rounds++;
    return ok && app->next_round(run->job, plan, totals, driver, error);
}

bool app_runner_write(app_runner *run, const char *folder, GError **error)
{
    if (g_mkdir_with_parents(folder, 0700) != 0)
        return fps_fail_errno(error, FPS_FAILED, "%s", folder);
    const struct fps_plan *plan = &run->builder->plan;
    struct fps_model model = {run->job, run->builder, .threads = run->resources.threads};
    for (size_t t = 0; t < plan->tables.count; t++)
        if (plan->tables.at[t].in_model)
            model.tables[t] = app_runner_table(run, t);
    bool ok = run->job->app->write(&model, folder, run->headline, error);
    for (size_t t = 0; t < plan->tables.count; t++)
        g_bytes_unref(model.tables[t]);
    return ok;
}

bool app_runner_run(app_runner *run, const char *folder, GError **error)
{
    if (!app_runner_prepare(run, error))
        return false;
    while (run->driver.stop_reason == NULL)
        if (!app_runner_round(run, error))
            return false;
    return app_runner_write(run, folder, error);
}
