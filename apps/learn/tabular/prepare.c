/* On the client: turns the input and the test file into units. */
#include "apps/learn/memory.h"
#include "apps/learn/tabular/encoding/outliers.h"
#include "apps/learn/tabular/labels.h"
#include "apps/learn/tabular/unknown.h"
#include "common/base/text.h"

#include <inttypes.h>

struct store {
    fps_plan_builder *builder;
    size_t first; /* the index in the plan of unit 0 */
    uint64_t group;
    double clip_value;
    struct fps_examples_stats *unit_stats;
};

static bool store_unit(void *context, size_t unit, GBytes *blob, GError **error)
{
    struct store *store = context;
    struct fps_examples_stats *stats = &store->unit_stats[unit];
    *stats = fps_unit_compute_stats(blob);
    fps_outliers_clip_stats(stats, blob, store->clip_value);
    return fps_plan_builder_set_unit(store->builder, store->first + unit, store->group,
                                     stats->moments, blob, error);
}

static bool store_units(struct fps_round_robin split, struct store store,
                        struct fps_examples_stats *total, GError **error)
{
    g_autofree struct fps_examples_stats *stats = g_new0(struct fps_examples_stats, split.units);
    store.unit_stats = stats;
    store.clip_value = fps_plan_metadata(&store.builder->plan, FPS_META_CLIP_VALUE);
    split.handle_unit = store_unit;
    split.context = &store;
    bool ok = fps_round_robin(&split, error);
    uint64_t columns = 0;
    for (size_t unit = 0; unit < split.units; unit++) {
        fps_examples_stats_add(total, &stats[unit]);
        columns = MAX(columns, stats[unit].columns);
    }
    fps_plan_set_metadata(&store.builder->plan, FPS_META_UNIT_COLUMNS, (double)columns);
    return ok;
}

static bool read_test(fps_tabular_input *test, struct fps_labelled_request request,
                      const fps_tabular_schema *schema, struct fps_plan *plan, GError **error)
{
    struct fps_plan own = {0};
    bool ok = fps_tabular_read(test, request, schema, 0, &own, error);
    if (ok && own.records_skipped > 0)
        fps_plan_add_note(plan, "%" PRIu64 " bad test record%s skipped", own.records_skipped,
                          fps_plural(own.records_skipped));
    fps_plan_clear(&own);
    return ok || fps_fail_within(error, "test: ");
}

static bool encode(fps_tabular_input *input, struct fps_tabular_options options,
                   uint64_t holdout_every, struct fps_plan *plan, GError **error)
{
    if (!fps_tabular_encode(input, options.encoding, holdout_every, plan, error))
        return false;
    if (options.inherited != NULL)
        fps_schema_set_encoding(input->inferred_schema,
                                fps_encoding_inherit(input->inferred_schema, options.inherited));
    return true;
}

static bool prepare_local(const fps_job *job, const struct fps_data *data,
                          struct fps_tabular_options options, fps_plan_builder *builder,
                          GError **error)
{
    g_auto(fps_tabular_input) input = {0};
    g_auto(fps_tabular_input) test = {0};
    uint64_t every = job->test.holdout_every;
    struct fps_labelled_request request = fps_tabular_request(job, data, false, false);
    request.labelling = options.labelling;
    request.expects_missing = options.expects_missing;
    if (!fps_labels_read_training(&input, &request, options.class_rule, every, &builder->plan,
                                  error))
        return false;
    bool classifies = request.labelling == FPS_LABELS_CLASSES;
    if (!fps_schema_check_trainable(input.inferred_schema, error) ||
        !encode(&input, options, every, &builder->plan, error) ||
        (data->test != NULL && !read_test(&test, fps_tabular_request(job, data, classifies, true),
                                          input.inferred_schema, &builder->plan, error)))
        return false;
    uint64_t count = input.records->count;
    if (every > count)
        return fps_fail(error, FPS_INVALID,
                        "test.holdout_every: %" PRIu64 " holds nothing out of %" PRIu64 " record%s",
                        every, count, fps_plural(count));
    if (!fps_unknown_check_test(test.records != NULL ? &test : &input, every, &input,
                                &builder->plan, error))
        return false;
    struct fps_round_robin split = {
        input.inferred_schema,
        fps_tabular_mapped(&input),
        fps_tabular_mapped(&test),
        every,
        fps_round_robin_unit_count(job->units, count - (every != 0 ? count / every : 0),
                                   input.records->entries, input.inferred_schema->features,
                                   options.is_light),
        .resources = &data->resources};
    if (job->units == 0 && options.min_unit_records > 0)
        split.units = CLAMP(count / options.min_unit_records, 1, split.units);
    if (input.records->image_rows > 0) {
        fps_plan_set_metadata(&builder->plan, FPS_META_IMAGE_ROWS,
                              (double)input.records->image_rows);
        fps_plan_set_metadata(&builder->plan, FPS_META_IMAGE_COLUMNS,
                              (double)input.records->image_columns);
    }
    struct fps_examples_stats total = {0};
    fps_plan_builder_reserve_units(builder, split.units);
    return store_units(split, (struct store){.builder = builder}, &total, error) &&
           fps_tabular_finish_plan(builder, input.inferred_schema, &total, error);
}

static bool prepare_for_sites(const fps_job *job, const struct fps_data *data, bool classifies,
                              fps_plan_builder *builder, GError **error)
{
    g_auto(fps_tabular_input) test = {0};
    if (data->test == NULL) {
        fps_plan_builder_reserve_sites(builder, 0);
        return true;
    }
    /* An encoding of its own keeps the test's digits until the sites' encoding is known. */
    struct fps_encoding_policy policy = {FPS_ENCODE_OFFSETS, .shifts_labels = true};
    if (!read_test(&test, fps_tabular_request(job, data, classifies, true), NULL, &builder->plan,
                   error) ||
        !fps_tabular_encode(&test, policy, 0, &builder->plan, error))
        return false;
    struct fps_round_robin split = {test.inferred_schema, .test = fps_tabular_mapped(&test),
                                    .units = test.records->entries / FPS_UNIT_ENTRIES + 1,
                                    .resources = &data->resources};
    split.units = fps_round_robin_unit_count(MIN(split.units, FPS_MAX_UNITS - FPS_MAX_SITES),
                                             test.records->count, 0, 0, false);
    struct fps_examples_stats total = {0};
    g_autoptr(GBytes) schema = fps_schema_bytes(test.inferred_schema);
    fps_plan_builder_reserve_sites(builder, split.units);
    return store_units(split, (struct store){builder, FPS_MAX_SITES, .group = 1}, &total, error) &&
           fps_plan_builder_add_artifact(builder, FPS_TEST_SCHEMA_ARTIFACT, schema, error);
}

bool fps_tabular_prepare(const fps_job *job, const struct fps_data *data,
                         struct fps_tabular_options options, fps_plan_builder *builder,
                         GError **error)
{
    bool ok =
        job->input.dataset != NULL
            ? prepare_for_sites(job, data, options.labelling == FPS_LABELS_CLASSES, builder, error)
            : prepare_local(job, data, options, builder, error);
    return ok || (error != NULL && fps_error_status(*error) == FPS_CONFLICT &&
                  fps_error_recode(error, FPS_INVALID));
}
