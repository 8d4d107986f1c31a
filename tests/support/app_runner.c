#include "tests/support/app_runner.h"
#include "apps/api/site_data.h"
#include "common/base/parallel.h"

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
    fps_table_client_clear(&run->client);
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

bool app_runner_open_shards(app_runner *run, fps_table_client *client, GError **error)
{
    const struct fps_plan *plan = &run->builder->plan;
    bool ok = fps_table_client_open(client, error);
    for (size_t t = 0; ok && t < plan->tables.count; t++) {
        const struct fps_digest *initial = &plan->tables.at[t].initial;
        ok = !fps_digest_is_set(initial) ||
             fps_table_client_load_table(client, t, find_blob(run, initial), error);
    }
    return ok;
}

static bool append(void *whole, GBytes *bytes, G_GNUC_UNUSED GError **error)
{
    g_byte_array_append(whole, fps_data_of(bytes), (guint)fps_size_of(bytes));
    return true;
}

GBytes *test_copy_table(fps_table_client *client, size_t table)
{
    g_autoptr(GByteArray) whole = g_byte_array_new();
    g_autoptr(GError) error = NULL;
    return fps_table_client_copy_table(client, table, (struct fps_byte_sink){append, whole}, &error)
               ? g_byte_array_free_to_bytes(g_steal_pointer(&whole))
               : NULL;
}

GBytes *app_runner_table(app_runner *run, size_t table)
{
    return test_copy_table(&run->client, table);
}

static bool serve(void *registry, G_GNUC_UNUSED size_t server, enum fps_method method,
                  const void *request, void *reply, GError **error)
{
    return fps_shard_registry_serve(registry, FPS_ROLE_ADMIN, method, request, reply, error);
}

const struct fps_table_hooks test_direct_hooks = {serve, .serial = true};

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
    run->registry = fps_shard_registry_new(run->in_parallel ? run->env.threads : 1, UINT64_MAX);
    run->client = (fps_table_client){&test_direct_hooks, .self = run->registry};
    fps_table_client_init_job(&run->client, 0, &run->builder->plan, run->job->app->has_state, 1);
    return app_runner_open_shards(run, &run->client, error);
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

static bool transfer(app_runner *run, bool pulls, GError **error)
{
    g_autoptr(GBytes) owners = g_bytes_new_static(run->client.owners, run->client.shardings.shards);
    struct fps_shard_map map = {1, {&(struct fps_server_address){(char *)""}, 1}, owners};
    bool ok = true;
    while (ok && fps_outbox_route(fps_run_state_outbox(run->run_state), &map)) {
        struct fps_pull pull = {0};
        struct fps_push push = {0};
        struct fps_rows_reply reply = {0};
        if (pulls && fps_run_state_next_pull(run->run_state, 0, &pull))
            ok = serve(run->registry, 0, FPS_TABLE_PULL, &pull, &reply, error) &&
                 fps_run_state_insert(run->run_state, &pull, &reply, error);
        else if (fps_run_state_next_push(run->run_state, 0, &push))
            ok = serve(run->registry, 0, FPS_TABLE_PUSH, &push, &reply, error);
        fps_run_state_pushed(run->run_state, &push);
        fps_chunks_clear(&reply.chunks);
        fps_list_clear(pull.chunks);
        fps_list_clear(push.chunks);
    }
    return ok;
}

static bool update(void *context, size_t index, unsigned thread, GError **error)
{
    const app_runner *run = context;
    return fps_run_state_update(run->run_state, index,
                                run->in_parallel ? thread : (unsigned)(index % run->env.threads),
                                error);
}

static GBytes *input_of(void *run, uint64_t unit, G_GNUC_UNUSED GError **error)
{
    return g_bytes_ref(app_runner_unit(run, unit));
}

static bool run_attempt(app_runner *run, const struct fps_task *task, struct fps_report *report,
                        GError **error)
{
    struct fps_unit_inputs inputs = {input_of, run};
    bool ok =
        fps_run_state_begin(run->run_state, task, inputs, error) && transfer(run, true, error);
    ok = ok && fps_parallel_for(task->units.count, run->in_parallel ? run->env.threads : 1, update,
                                run, error);
    ok = ok && fps_run_state_finish(run->run_state, report, error) && transfer(run, false, error);
    struct fps_commit commit = {0, task->round, task->step,
                                .accepted = {&(struct fps_accepted){.sender = task->attempt}, 1}};
    for (size_t i = 0; ok && task->step.sampled && i < task->units.count; i++)
        commit.scale += report->totals.at[i * run->job->app->totals + FPS_TOTAL_WEIGHT];
    commit.scale = commit.scale != 0 ? 1 / commit.scale : 0;
    return ok &&
           fps_table_client_commit(&run->client, &commit, &run->driver.optimizer_stats, error);
}

bool app_runner_round(app_runner *run, GError **error)
{
    const struct fps_app *app = run->job->app;
    const struct fps_plan *plan = &run->builder->plan;
    struct fps_driver *driver = &run->driver;
    if (run->run_state == NULL &&
        ((run->run_state = fps_run_state_new(run->job, plan, run->env, error)) == NULL ||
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
