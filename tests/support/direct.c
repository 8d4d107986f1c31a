#include "tests/support/direct.h"

#include <math.h>
#include <string.h>

static bool put_blob(void *self, GBytes *blob, struct fps_digest *digest,
                     G_GNUC_UNUSED GError **error)
{
    direct *run = self;
    *digest = fps_digest_of_bytes(blob);
    struct fps_digest_text name = fps_digest_text(digest);
    g_mutex_lock(&run->lock);
    g_hash_table_insert(run->blobs, g_strdup(name.hex), g_bytes_ref(blob));
    g_mutex_unlock(&run->lock);
    return true;
}

static GBytes *find_blob(direct *run, const struct fps_digest *digest)
{
    struct fps_digest_text name = fps_digest_text(digest);
    g_mutex_lock(&run->lock);
    GBytes *blob = g_hash_table_lookup(run->blobs, name.hex);
    g_mutex_unlock(&run->lock);
    g_assert(blob != NULL);
    return blob;
}

static GBytes *get_blob(void *self, const struct fps_digest *digest, G_GNUC_UNUSED GError **error)
{
    return g_bytes_ref(find_blob(self, digest));
}

GBytes *direct_unit(direct *run, size_t unit)
{
    return find_blob(run, &run->draft->plan.units.at[unit].digest);
}

direct *direct_new(const char *job_text, GError **error)
{
    fps_job *job = fps_job_parse(job_text, error);
    if (job == NULL)
        return NULL;
    direct *run = g_new0(direct, 1);
    run->job = job;
    run->resources = (struct fps_resources){2, UINT64_C(1) << 30, g_get_tmp_dir()};
    run->draft = fps_draft_new((struct fps_blobs){put_blob, get_blob, run});
    for (size_t m = 0; m < FPS_MOST_METRICS; m++)
        run->driver.metrics[m] = NAN;
    run->headline = g_string_new(NULL);
    run->blobs =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    run->states = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    g_mutex_init(&run->lock);
    return run;
}

void direct_free(direct *run)
{
    for (size_t t = 0; t < FPS_MOST_TABLES; t++)
        g_aligned_free(run->tables[t]);
    fps_job_free(run->job);
    fps_draft_free(run->draft);
    g_string_free(run->headline, TRUE);
    g_hash_table_unref(run->blobs);
    g_ptr_array_unref(run->states);
    g_mutex_clear(&run->lock);
    g_free(run);
}

static bool check_all(direct *run, GError **error)
{
    const struct fps_plan *plan = &run->draft->plan;
    if (!fps_plan_check(plan, error) || !run->job->app->check_plan(run->job, plan, error))
        return false;
    for (size_t unit = 0; unit < plan->units.count; unit++) {
        GBytes *input = direct_unit(run, unit);
        if (!run->job->app->check_unit(run->job, plan, g_bytes_get_data(input, NULL),
                                       g_bytes_get_size(input), error))
            return false;
    }
    return true;
}

static void *load_table(direct *run, const struct fps_table *table)
{
    void *cells = g_aligned_alloc0(1, fps_table_bytes(table), 64);
    if (fps_digest_is_set(&table->initial))
        memcpy(cells, g_bytes_get_data(find_blob(run, &table->initial), NULL),
               fps_table_bytes(table));
    return cells;
}

bool direct_prepare(direct *run, GError **error)
{
    const struct fps_app *app = run->job->app;
    g_autoptr(fps_source) source = fps_source_open(&run->job->input, &run->resources, error);
    if (source == NULL || !app->prepare(run->job, source, run->draft, error) ||
        !app->start(run->job, run->draft, error) || !check_all(run, error))
        return false;
    const struct fps_plan *plan = &run->draft->plan;
    for (size_t t = 0; t < plan->tables.count; t++)
        run->tables[t] = load_table(run, &plan->tables.at[t]);
    g_ptr_array_set_size(run->states, (int)plan->units.count);
    return true;
}

static bool update_unit(direct *run, size_t unit, fps_contribution *out, double *totals,
                        GError **error)
{
    struct fps_update update = {
        .job = run->job,
        .plan = &run->draft->plan,
        .step = &run->driver.step,
        .unit = unit,
        .state = run->states->pdata[unit],
        .random = fps_random_stream(run->job->seed, run->driver.rounds, unit),
    };
    update.input = g_bytes_get_data(direct_unit(run, unit), &update.input_bytes);
    for (size_t t = 0; t < FPS_MOST_TABLES; t++)
        update.tables[t] = update.step->tables[t].read ? run->tables[t] : NULL;
    if (!run->job->app->update(&update, out, error))
        return false;

    double own[FPS_MOST_TOTALS];
    GBytes *state = fps_contribution_end_unit(out, own, FPS_MOST_TOTALS);
    for (size_t i = 0; i < FPS_MOST_TOTALS; i++)
        totals[i] += own[i];
    if (state != NULL) {
        g_bytes_unref(update.state);
        run->states->pdata[unit] = state;
    }
    return true;
}

static void commit(direct *run, fps_contribution *contribution)
{
    struct fps_parcel parcel = {0};
    fps_contribution_drain(contribution, &parcel);
    FPS_EACH (piece, parcel.pieces) {
        g_assert(piece->encoding == FPS_RAW);
        size_t cell_bytes = fps_cell_bytes(&run->draft->plan.tables.at[piece->table]);
        memcpy((char *)run->tables[piece->table] + piece->first * cell_bytes,
               g_bytes_get_data(piece->data, NULL), g_bytes_get_size(piece->data));
    }
    fps_parcel_clear(&parcel);
    run->driver.rounds++;
}

bool direct_round(direct *run, GError **error)
{
    const struct fps_app *app = run->job->app;
    const struct fps_plan *plan = &run->draft->plan;
    struct fps_driver *driver = &run->driver;
    if (driver->rounds == 0 && !app->next_round(run->job, plan, NULL, driver, error))
        return false;
    if (driver->stop_reason != NULL)
        return true;

    g_autoptr(fps_contribution) contribution = fps_contribution_new(plan, &driver->step);
    double totals[FPS_MOST_TOTALS] = {0};
    for (size_t unit = 0; unit < plan->units.count; unit++)
        if (plan->units.at[unit].group == driver->step.group &&
            !update_unit(run, unit, contribution, totals, error))
            return false;
    commit(run, contribution);
    return app->next_round(run->job, plan, totals, driver, error);
}

bool direct_write(direct *run, const char *folder, GError **error)
{
    if (g_mkdir_with_parents(folder, 0700) != 0)
        return fps_fail_errno(error, FPS_FAILED, "%s", folder);
    const struct fps_plan *plan = &run->draft->plan;
    struct fps_model model = {run->job, run->draft, .threads = run->resources.threads};
    for (size_t t = 0; t < plan->tables.count; t++)
        if (plan->tables.at[t].in_model)
            model.tables[t] =
                g_bytes_new_static(run->tables[t], fps_table_bytes(&plan->tables.at[t]));
    bool ok = run->job->app->write(&model, folder, run->headline, error);
    for (size_t t = 0; t < plan->tables.count; t++)
        g_bytes_unref(model.tables[t]);
    return ok;
}

bool direct_run(direct *run, const char *folder, GError **error)
{
    if (!direct_prepare(run, error))
        return false;
    while (run->driver.stop_reason == NULL)
        if (!direct_round(run, error))
            return false;
    return direct_write(run, folder, error);
}
