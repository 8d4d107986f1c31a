/* flexpsctl check and schema, which need no server. */
#include "apps/api/outcome.h"
#include "apps/learn/tabular/tabular.h"
#include "common/base/parallel.h"
#include "common/base/text.h"
#include "ctl/commands/commands.h"
#include "ctl/connect.h"
#include "ctl/job/prepare.h"
#include "ctl/job/sites.h"
#include "ctl/options.h"
#include "ctl/ui/explain.h"
#include "ctl/ui/print.h"

#include <inttypes.h>

enum {
    SETTING_DIGITS = 15,
    FOUND_DIGITS = 6,
};

static const char *const cell_types[] = {[FPS_F32] = "float32",
                                         [FPS_F64] = "float64",
                                         [FPS_I32] = "int32",
                                         [FPS_COUNTS] = "sparse int32"};

/* The cluster that memory is estimated for. */
struct cluster_size {
    uint64_t workers, threads;
};

static bool read_size(const fps_ctl *ctl, const fps_job *job, struct cluster_size *size,
                      GError **error)
{
    *size = (struct cluster_size){MAX(job->min_workers, 1), fps_core_count()};
    return fps_option_count("workers", ctl->options.workers, 1, FPS_MAX_UNITS, &size->workers,
                            error) &&
           fps_option_count("threads", ctl->options.threads, 1, FPS_MAX_WORKER_THREADS,
                            &size->threads, error);
}

/* Bounds on whole processes. The server has this machine's threads. */
static json_t *memory_json(const fps_job *job, const struct fps_plan *plan, uint64_t unit_bytes,
                           struct cluster_size size)
{
    uint64_t server_bytes = fps_servers_memory_bytes_for(job, plan, fps_core_count(), size.workers);
    uint64_t lone_bytes =
        fps_worker_memory(job, plan, (unsigned)size.threads).max_bytes + unit_bytes;
    uint64_t least_bytes = fps_worker_memory(job, plan, 1).min_bytes;
    return json_pack("{so so so so so}", "server",
                     fps_json_count(FPS_IDLE_SERVER_BYTES + server_bytes), "lone_worker",
                     fps_json_count(FPS_IDLE_WORKER_BYTES + lone_bytes), "least_worker",
                     fps_json_count(FPS_IDLE_WORKER_BYTES + least_bytes), "workers",
                     fps_json_count(size.workers), "threads", fps_json_count(size.threads));
}

/* Only the first `input_metadata_count` entries of the metadata are about the input; `start` adds
 * more for the app's own use. */
static json_t *describe(const fps_job *job, const struct fps_plan *plan,
                        size_t input_metadata_count, struct cluster_size size)
{
    json_t *notes = json_array();
    FPS_EACH (note, plan->notes)
        json_array_append_new(notes, fps_json_text(note->text));
    json_t *found = json_object();
    for (const struct fps_metadata *entry = plan->metadata.at;
         entry < plan->metadata.at + input_metadata_count; entry++) {
        if (g_str_has_prefix(entry->name, FPS_META_HIDDEN_PREFIX))
            continue;
        bool whole = entry->value >= 0 && entry->value < 0x1p53 &&
                     entry->value == (double)(uint64_t)entry->value;
        json_object_set_new(found, entry->name,
                            whole ? fps_json_count((uint64_t)entry->value)
                                  : fps_json_real(entry->value));
    }
    json_t *tables = json_array();
    FPS_EACH (table, plan->tables)
        json_array_append_new(tables, json_pack("{ss so so ss so}", "name", table->name, "rows",
                                                fps_json_count(table->rows), "width",
                                                fps_json_count(table->width), "type",
                                                cell_types[table->type], "bytes",
                                                fps_json_count(fps_table_bytes(table))));
    uint64_t unit_bytes = 0;
    FPS_EACH (unit, plan->units)
        unit_bytes += unit->size_bytes;
    g_autofree char *resolved = fps_job_resolved(job);
    return json_pack("{ss ss s{so so} so so so so so so so so}", "name", job->name, "app",
                     job->app->name, "records", "read", fps_json_count(plan->records_read),
                     "skipped", fps_json_count(plan->records_skipped), "notes", notes, "decisions",
                     fps_decisions_json(plan), "found", found, "units",
                     fps_json_count(fps_plan_units_in_use(plan)), "unit_bytes",
                     fps_json_count(unit_bytes), "tables", tables, "memory_bytes",
                     memory_json(job, plan, unit_bytes, size), "job",
                     json_loads(resolved, 0, NULL));
}

/* As in "damping 0.85, weighted false". */
static char *list_members(json_t *object, size_t digits)
{
    GString *text = g_string_new(NULL);
    for (void *at = json_object_iter(object); at != NULL; at = json_object_iter_next(object, at)) {
        g_autofree char *value =
            json_dumps(json_object_iter_value(at),
                       JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(digits));
        g_string_append_printf(text, "%s%s %.60s", text->len > 0 ? ", " : "",
                               json_object_iter_key(at), value);
    }
    return g_string_free(text, FALSE);
}

static bool is_zero(const json_t *value)
{
    return json_is_integer(value) && json_integer_value(value) == 0;
}

/* A count whose default is 0 leaves the choice to the app. */
static char *list_params(const fps_job *job, const json_t *report)
{
    g_autoptr(json_t) params = json_copy(fps_json_at(report, "job.params"));
    for (const struct fps_setting *param = job->app->settings; param->name != NULL; param++)
        if (g_strcmp0(param->default_json, "0") == 0 &&
            is_zero(json_object_get(params, param->name)))
            json_object_del(params, param->name);
    return list_members(params, SETTING_DIGITS);
}

/* A job without classes has 0 of them. */
static char *list_found(const json_t *report)
{
    g_autoptr(json_t) found = json_copy(fps_json_at(report, "found"));
    if (is_zero(json_object_get(found, FPS_META_CLASSES)))
        json_object_del(found, FPS_META_CLASSES);
    return list_members(found, FOUND_DIGITS);
}

static void print_memory(const struct fps_plan *plan, const json_t *memory)
{
    if (fps_plan_awaits_sites(plan)) {
        fps_print_field("memory", "depends on the sites' data; give --dataset");
        return;
    }
    g_autofree char *server = g_format_size((guint64)fps_json_number_at(memory, "server"));
    g_autofree char *worker = g_format_size((guint64)fps_json_number_at(memory, "lone_worker"));
    uint64_t workers = (uint64_t)fps_json_number_at(memory, "workers");
    uint64_t threads = (uint64_t)fps_json_number_at(memory, "threads");
    fps_print_field("memory",
                    "at most %s on the server for %" PRIu64
                    " worker%s, and %s on a lone worker of %" PRIu64 " thread%s",
                    server, workers, fps_plural(workers), worker, threads, fps_plural(threads));
}

static void print_report(const fps_job *job, const struct fps_plan *plan, const json_t *report)
{
    g_autofree char *params = list_params(job, report), *found = list_found(report);
    g_autofree char *unit_size = g_format_size((guint64)fps_json_number_at(report, "unit_bytes"));
    fps_print_field("job", "%s: %s, at most %" G_GUINT64_FORMAT " iteration%s", job->name,
                    job->app->name, job->iterations, fps_plural(job->iterations));
    fps_print_field("params", "%s", params);
    for (const char *const *key =
             FPS_WORDS("sync", "select", "compress", "aggregate", "federation");
         *key != NULL; key++) {
        g_autofree char *policy =
            list_members(json_object_get(fps_json_at(report, "job"), *key), SETTING_DIGITS);
        if (*policy != '\0')
            fps_print_field(*key, "%s", policy);
    }
    fps_print_field("input", "%" G_GUINT64_FORMAT " record%s read, %" G_GUINT64_FORMAT " skipped",
                    plan->records_read, fps_plural(plan->records_read), plan->records_skipped);
    FPS_EACH (note, plan->notes)
        fps_print_field("", "%s", note->text);
    if (fps_plan_awaits_sites(plan)) {
        fps_print_field("sites",
                        "hold the rest; to check files here as theirs, add --dataset SITE=PATH");
        return;
    }
    fps_print_field("found", "%s", found);
    if (fps_plan_is_federated(plan))
        fps_print_field("sites", "%" G_GUINT64_FORMAT ", with one schema", plan->initial_sites);
    else
        fps_print_field("units", "%zu, %s in all, placed by the %s scheduler", plan->units.count,
                        unit_size, job->balance);
    FPS_EACH (table, plan->tables) {
        g_autofree char *size = g_format_size(fps_table_bytes(table));
        fps_print_field("table", "%s: %" G_GUINT64_FORMAT " row%s of %" G_GUINT64_FORMAT " %s, %s",
                        table->name, table->rows, fps_plural(table->rows), table->width,
                        cell_types[table->type], size);
    }
    print_memory(plan, fps_json_at(report, "memory_bytes"));
    if (plan->explain != NULL)
        fps_print_plan(fps_json_at(report, "plan"));
}

bool fps_command_check(fps_ctl *ctl, GError **error)
{
    g_autoptr(fps_job) job =
        fps_job_load(ctl->arguments[0], (const char *const *)ctl->options.set, error);
    struct cluster_size size;
    if (job == NULL || !read_size(ctl, job, &size, error) ||
        !fps_sites_check(ctl, job, false, error) ||
        (ctl->options.server != NULL && job->app->pipeline_schema != NULL &&
         !fps_ctl_connect(ctl, error)))
        return false;
    fps_print_progress("%s: reading the input", job->name);
    g_autoptr(fps_plan_builder) builder = fps_dry_plan_builder(ctl, job);
    struct fps_data data = {0};
    bool ok =
        fps_open_data(ctl, job, &data, error) && job->app->prepare(job, &data, builder, error);
    size_t input_metadata_count = builder->plan.metadata.count;
    ok = ok && job->app->start(job, &data, builder, error);
    if (ok && ctl->options.dataset != NULL) {
        ok = fps_sites_dry_run(ctl, job, data.resources, builder, error);
        input_metadata_count = builder->plan.metadata.count;
    }
    fps_data_blame_damage(&data, error);
    fps_data_clear(&data);
    if (!ok || !fps_plan_check(&builder->plan, error))
        return false;
    fps_print_progress_end();
    g_autoptr(fps_job) chosen = fps_job_with(job, builder->choices, error);
    if (chosen == NULL)
        return false;
    g_autoptr(json_t) report = describe(chosen, &builder->plan, input_metadata_count, size);
    json_object_set_new(report, "plan",
                        builder->plan.explain != NULL ? json_loads(builder->plan.explain, 0, NULL)
                                                      : json_null());
    if (ctl->options.json)
        fps_print_json(json_incref(report));
    else
        print_report(chosen, &builder->plan, report);
    return true;
}

bool fps_command_schema(G_GNUC_UNUSED fps_ctl *ctl, G_GNUC_UNUSED GError **error)
{
    fps_print_json(fps_job_schema());
    return true;
}
