/* The keys `pipeline`, `optimize` and `cache_bytes` of a job. */
#include "apps/app.h"
#include "apps/learn/pipeline/pipeline.h"
#include "common/input/source/setting_types.h"

enum fps_record_kind fps_job_record_kind(const fps_job *job)
{
    const char *format = job->input.format;
    if (strcmp(format, "labelled-text") == 0 || fps_column_is_set(&job->input.columns.text))
        return FPS_RECORD_TEXT;
    return strcmp(format, "idx") == 0    ? FPS_RECORD_IMAGES
           : fps_format_is_table(format) ? FPS_RECORD_COLUMNS
                                         : FPS_RECORD_VECTORS;
}

fps_pipeline *fps_job_pipeline(const fps_job *job, const json_t *steps, GError **error)
{
    return fps_pipeline_parse(steps, fps_job_record_kind(job), job->optimize == FPS_OPTIMIZE_FULL,
                              error);
}

static bool is_listed(const fps_column_list *list, const struct fps_column *column)
{
    FPS_EACH (other, *list)
        if (other->number == column->number && g_strcmp0(other->name, column->name) == 0)
            return true;
    return false;
}

static bool make_categorical(fps_job *job, const fps_node *node, GError **error)
{
    for (size_t i = 0; i < json_array_size(node->params.columns); i++) {
        struct fps_column column = {0};
        if (!fps_type_column.parse(NULL, json_array_get(node->params.columns, i), NULL, &column,
                                   error))
            return fps_fail_within(error, "%s.columns: ", node->path);
        if (is_listed(&job->input.columns.categorical, &column))
            g_free(column.name);
        else
            *fps_list_add(job->input.columns.categorical) = column;
    }
    return true;
}

static bool check_cache_applies(const fps_job *job, GError **error)
{
    const char *reason = job->pipeline == NULL
                             ? "there is no pipeline whose results could be cached"
                         : job->optimize != FPS_OPTIMIZE_FULL ? "only \"optimize\": \"full\" caches"
                                                              : NULL;
    return !job->cache_bytes.is_set || reason == NULL ||
           fps_fail(error, FPS_INVALID, "cache_bytes: does not apply, because %s", reason);
}

bool fps_pipeline_apply_defaults(fps_job *job, GError **error)
{
    if (!check_cache_applies(job, error))
        return false;
    g_autoptr(fps_pipeline) pipeline = fps_job_pipeline(job, job->pipeline, error);
    if (pipeline == NULL || !fps_pipeline_check_end(pipeline, job->app->name, error))
        return false;
    for (size_t i = 1; i < pipeline->count; i++)
        if (!make_categorical(job, &pipeline->nodes[i], error))
            return false;
    json_array_clear(job->pipeline);
    json_array_extend(job->pipeline, pipeline->steps);
    return true;
}

bool fps_pipeline_uses(const fps_job *job, const struct fps_operator *op)
{
    g_autoptr(fps_pipeline) pipeline = fps_job_pipeline(job, job->pipeline, NULL);
    for (size_t i = 1; i < pipeline->count; i++)
        if (pipeline->nodes[i].op == op)
            return true;
    return false;
}

json_t *fps_pipeline_schema(void)
{
    json_t *steps = json_array();
    for (const struct fps_operator *const *op = fps_operators; *op != NULL; op++) {
        json_t *step = fps_settings_schema((*op)->settings);
        json_object_set_new(json_object_get(json_object_get(step, "properties"), "op"), "const",
                            json_string((*op)->name));
        json_object_set_new(step, "required", json_pack("[s]", "op"));
        json_array_append_new(steps, step);
    }
    return json_pack("{so}", "oneOf", steps);
}
