/* Reads records for prediction. All are parsed before the first batch is handled, so bad input
 * prints nothing. */
#include "apps/learn/tabular/unknown.h"

static GPtrArray *ids_of(struct fps_labelled_span records)
{
    GPtrArray *ids = g_ptr_array_new_with_free_func(g_free);
    FPS_EACH_LABELLED (record, records)
        g_ptr_array_add(ids, g_strndup(fps_labelled_id(record).text, record->id_bytes));
    return ids;
}

static bool scan_block(const fps_tabular_input *input, const fps_tabular_schema *schema,
                       size_t index, fps_tabular_batch_fn *handle_batch, void *context,
                       GError **error)
{
    g_autoptr(GBytes) block = fps_labelled_data_block(input->records, index, error);
    if (block == NULL)
        return false;
    struct fps_mapped_span span = {fps_labelled_span_of(block), &input->mapping};
    g_autoptr(GBytes) unit = fps_unit_build(schema, (struct fps_mapped_span){0}, span, error);
    if (unit == NULL)
        return false;
    g_autoptr(GPtrArray) ids = input->records->has_ids ? ids_of(span.records) : NULL;
    struct fps_tabular_batch batch = {fps_examples_view(g_bytes_get_data(unit, NULL)),
                                      input->records->blocks.at[index].first,
                                      ids != NULL ? (const char *const *)ids->pdata : NULL};
    return handle_batch(context, &batch, error);
}

bool fps_tabular_scan(fps_source *source, const fps_tabular_schema *schema,
                      fps_tabular_batch_fn *handle_batch, void *context, GError **error)
{
    struct fps_labelled_request request = {source, .format = fps_source_input(source)->format,
                                           .labelling = FPS_LABELS_IGNORED, .scale = schema->scale};
    /* A federated job keeps the default format, whatever its sites read. */
    if (fps_schema_has_columns(schema) && strcmp(request.format, "libsvm") == 0)
        request.format = "csv";
    g_auto(fps_tabular_input) input = {0};
    struct fps_plan plan = {0};
    bool ok = fps_tabular_read(&input, request, schema, 0, &plan, error) ||
              fps_error_recode(error, FPS_INVALID);
    fps_plan_clear(&plan);
    for (size_t index = 0; ok && index < input.records->blocks.count; index++)
        ok = scan_block(&input, schema, index, handle_batch, context, error);
    return ok && fps_unknown_log(&input, schema, error);
}
