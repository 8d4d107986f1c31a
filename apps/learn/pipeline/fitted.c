#include "apps/learn/pipeline/fitted.h"

#include "apps/learn/tabular/tabular.h"
#include "apps/lib/aligned.h"

#include <stdio.h>

enum {
    VERSION = 2
};

static const char *const files[] = {FPS_PIPELINE_FILES};
static const char *const input_names[FPS_RECORD_KINDS] = {"text", "tokens", "table", "images",
                                                          "vectors"};

void fps_fitted_free(fps_fitted *fitted)
{
    g_clear_pointer(&fitted->featurizer, fps_featurizer_free);
    g_clear_pointer(&fitted->pipeline, fps_pipeline_free);
    for (size_t i = 0; i < FPS_MAX_NODES; i++)
        fps_aligned_free(fitted->cells[i]);
    json_decref(fitted->description);
    g_free(fitted);
}

static void copy_cells(fps_fitted *fitted, const fps_node *node, const void *cells)
{
    size_t size_bytes = fps_table_bytes(&node->cells);
    fitted->cells[node->index] = memcpy(fps_aligned_alloc(1, size_bytes), cells, size_bytes);
}

static json_t *sizing_metadata(const struct fps_plan *plan)
{
    static const char *const names[] = {FPS_META_INPUT_FEATURES, FPS_META_ENTRIES,
                                        FPS_META_IMAGE_ROWS,     FPS_META_IMAGE_COLUMNS,
                                        FPS_META_TEXT_VERSION,   NULL};
    json_t *metadata = json_object();
    FPS_EACH (entry, plan->metadata)
        if (g_strv_contains(names, entry->name) || strstr(entry->name, ".found_") != NULL)
            json_object_set_new(metadata, entry->name, json_real(entry->value));
    return metadata;
}

fps_fitted *fps_fitted_of_model(const struct fps_model *model, GError **error)
{
    const struct fps_plan *plan = &model->builder->plan;
    g_autoptr(fps_fitted) fitted = g_new0(fps_fitted, 1);
    fps_pipeline *pipeline = fitted->pipeline = fps_pipeline_of(model->job, plan, error);
    if (pipeline == NULL)
        return NULL;
    for (fps_node *node = pipeline->nodes + 1; node < pipeline->nodes + pipeline->count; node++)
        if (node->cells.rows > 0)
            copy_cells(fitted, node,
                       g_bytes_get_data(model->tables[fps_node_table(node, plan)], NULL));
    fitted->featurizer = fps_featurizer_new(pipeline, 1, NULL);
    fitted->description = json_pack("{si ss sb sO so}", "version", VERSION, "input",
                                    input_names[pipeline->nodes->type.kind], "merged",
                                    model->job->optimize == FPS_OPTIMIZE_FULL, "steps",
                                    pipeline->steps, "facts", sizing_metadata(plan));
    return g_steal_pointer(&fitted);
}

bool fps_fitted_write(const fps_fitted *fitted, const char *folder, GError **error)
{
    g_autofree char *json_path = g_build_filename(folder, files[0], NULL);
    g_autofree char *path = g_build_filename(folder, files[1], NULL);
    if (json_dump_file(fitted->description, json_path, JSON_INDENT(2)) != 0)
        return fps_fail_errno(error, FPS_FAILED, "%s", json_path);
    FILE *file = fopen(path, "we");
    bool ok = file != NULL;
    for (size_t i = 1; ok && i < fitted->pipeline->count; i++)
        ok = fitted->cells[i] == NULL ||
             fwrite(fitted->cells[i], fps_table_bytes(&fitted->pipeline->nodes[i].cells), 1,
                    file) == 1;
    return (file != NULL && fclose(file) == 0 && ok) ||
           fps_fail_errno(error, FPS_FAILED, "%s", path);
}

static bool read_description(fps_fitted *fitted, GError **error)
{
    json_t *description = fitted->description, *value = NULL;
    if (fps_json_number_at(description, "version") > VERSION)
        return fps_fail(error, FPS_UNSUPPORTED, "written by a newer flexps");
    enum fps_record_kind kind = 0;
    while (kind < FPS_RECORD_KINDS &&
           strcmp(input_names[kind], fps_json_text_at(description, "input")) != 0)
        kind++;
    if (kind == FPS_RECORD_KINDS || kind == FPS_RECORD_TOKENS ||
        fps_json_number_at(description, "version") < 1)
        return fps_fail(error, FPS_INVALID, "not the description of a pipeline");
    fitted->pipeline = fps_pipeline_parse(fps_json_at(description, "steps"), kind,
                                          json_is_true(fps_json_at(description, "merged")), error);
    struct fps_plan plan = {0};
    const char *name = NULL;
    json_object_foreach (fps_json_at(description, "facts"), name, value)
        fps_plan_set_metadata(&plan, name, json_number_value(value));
    bool ok = fitted->pipeline != NULL &&
              fps_pipeline_check_end(fitted->pipeline, "the model", error) &&
              fps_pipeline_bind(fitted->pipeline, &plan, error);
    fps_plan_clear(&plan);
    return ok;
}

static bool read_cells(fps_fitted *fitted, const char *path, GError **error)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, error);
    if (file == NULL)
        return fps_error_recode(error, FPS_INVALID);
    size_t offset = 0, size_bytes = g_mapped_file_get_length(file);
    for (size_t i = 1; i < fitted->pipeline->count && offset <= size_bytes; i++) {
        const fps_node *node = &fitted->pipeline->nodes[i];
        if (node->cells.rows > 0 && fps_table_bytes(&node->cells) <= size_bytes - offset)
            copy_cells(fitted, node, g_mapped_file_get_contents(file) + offset);
        offset += fps_table_bytes(&node->cells);
    }
    return offset == size_bytes ||
           fps_fail(error, FPS_INVALID, "%s: its size does not go with %s", path, files[0]);
}

fps_fitted *fps_fitted_read(const char *folder, unsigned threads, GError **error)
{
    g_autofree char *json_path = g_build_filename(folder, files[0], NULL);
    g_autofree char *path = g_build_filename(folder, files[1], NULL);
    g_autoptr(fps_fitted) fitted = g_new0(fps_fitted, 1);
    if ((fitted->description = fps_settings_load(json_path, error)) == NULL ||
        !(read_description(fitted, error) || fps_fail_within(error, "%s: ", json_path)) ||
        !read_cells(fitted, path, error) || !fps_pipeline_load(fitted->pipeline, error))
        return NULL;
    fitted->featurizer = fps_featurizer_new(fitted->pipeline, threads, NULL);
    return g_steal_pointer(&fitted);
}

bool fps_fitted_check_schema(const fps_fitted *fitted, const fps_tabular_schema *schema,
                             GError **error)
{
    const struct fps_record_type *type = &fitted->pipeline->nodes->type;
    return (fps_record_type_is_text(type) == fps_tabular_is_text(schema) &&
            type->width == fps_tabular_feature_count(schema)) ||
           fps_fail(error, FPS_INVALID, "%s does not go with schema.json", files[0]);
}

fps_features *fps_fitted_apply(const fps_fitted *fitted, const struct fps_examples *records,
                               unsigned thread, GError **error)
{
    return fps_featurize(fitted->featurizer,
                         &(struct fps_featurize_request){*records, fitted->pipeline->last,
                                                         (const void *const *)fitted->cells, true,
                                                         .thread = thread},
                         error);
}

void fps_fitted_name(const fps_fitted *fitted, const fps_tabular_schema *schema, uint64_t feature,
                     GString *name)
{
    fps_featurizer_name(fitted->featurizer, (const void *const *)fitted->cells, schema, feature,
                        name);
}
