/* The fuzzer's checks of the readers of labelled records. records.h lists the options. */
#include "apps/learn/tabular/load.h"
#include "tests/fuzz/records.h"

enum {
    UNITS = 2
};

struct inspection {
    const fps_tabular_schema *schema;
    uint64_t sums[UNITS], records[UNITS];
};

static bool inspect_unit(void *context, size_t unit, GBytes *blob, G_GNUC_UNUSED GError **error)
{
    struct inspection *seen = context;
    g_autoptr(GError) check_error = NULL;
    fps_examples_check(g_bytes_get_data(blob, NULL), g_bytes_get_size(blob),
                       fps_tabular_feature_count(seen->schema),
                       fps_tabular_class_count(seen->schema), &check_error);
    g_assert_no_error(check_error);
    struct fps_examples_stats stats = fps_unit_compute_stats(blob);
    seen->records[unit] = stats.records + stats.held_out;
    seen->sums[unit] = g_bytes_hash(blob);
    return true;
}

static bool ignore_batch(G_GNUC_UNUSED void *context, const struct fps_tabular_batch *batch,
                         G_GNUC_UNUSED GError **error)
{
    g_assert(batch->examples.records == 0 && batch->examples.held_out > 0);
    return true;
}

/* An error that a site would send to the server must not name the site's files. */
static bool fail_read(fps_source *source, bool is_private, GError **error)
{
    if (fps_error_status(*error) != FPS_CONFLICT)
        return false;
    g_assert(!is_private ||
             !g_str_has_prefix((*error)->message, fps_source_input(source)->path[0]));
    return fps_error_recode(error, FPS_INVALID);
}

bool fuzz_read_labelled(fps_source *source, const char *letters, struct fps_plan *plan,
                        uint64_t *sum, GError **error)
{
    const struct fps_input *input = fps_source_input(source);
    struct fps_labelled_request request = {
        .source = source,
        .format = input->format,
        .labelling = strchr(letters, 'n') != NULL ? FPS_LABELS_NUMBERS : FPS_LABELS_CLASSES,
        .scale = input->scale,
        .trains = true,
        .is_private = strchr(letters, 'P') != NULL};
    uint64_t every = strchr(letters, 'e') != NULL ? 3 : 0;
    g_auto(fps_tabular_input) tabular = {0};
    if (!fps_tabular_read(&tabular, request, NULL, every, plan, error))
        return fail_read(source, request.is_private, error);
    struct inspection seen = {.schema = tabular.inferred_schema};
    if (!fps_round_robin(&(struct fps_round_robin){tabular.inferred_schema,
                                                   fps_tabular_mapped(&tabular),
                                                   .holdout_every = every, .units = UNITS,
                                                   .resources = fps_source_resources(source),
                                                   .handle_unit = inspect_unit, .context = &seen},
                         error))
        return false;
    g_assert_cmpuint(seen.records[0] + seen.records[1], ==, plan->records_read);
    g_autoptr(GBytes) schema = fps_schema_bytes(tabular.inferred_schema);
    *sum = fps_mix64(seen.sums[0] << 32 | seen.sums[1]) + g_bytes_hash(schema);
    return strchr(letters, 'p') == NULL ||
           fps_tabular_scan(source, tabular.inferred_schema, ignore_batch, NULL, error);
}
