/* The client's part: the input and the test file to units. */
#include "apps/tabular/reading.h"
#include "common/text.h"

#include <inttypes.h>

struct store {
    fps_draft *draft;
    size_t first; /* the index in the plan of unit 0 */
    uint64_t group;
    struct fps_examples_measures *measures;
};

static bool store_unit(void *context, size_t unit, GBytes *blob, GError **error)
{
    struct store *store = context;
    struct fps_examples_measures *measures = &store->measures[unit];
    *measures = fps_unit_measure(blob);
    return fps_draft_set_unit(store->draft, store->first + unit, store->group, measures->moments,
                              blob, error);
}

static bool store_units(struct fps_deal deal, struct store store,
                        struct fps_examples_measures *total, GError **error)
{
    g_autofree struct fps_examples_measures *measures =
        g_new0(struct fps_examples_measures, deal.units);
    store.measures = measures;
    deal.take = store_unit;
    deal.context = &store;
    bool ok = fps_deal(&deal, error);
    for (size_t unit = 0; unit < deal.units; unit++)
        fps_measures_add(total, &measures[unit]);
    return ok;
}

static void note_strangers(const fps_tabular_reading *test, struct fps_plan *plan)
{
    uint64_t features = 0, classes = 0;
    for (uint32_t key = 0; key < fps_ids_count(test->rows->keys); key++)
        features += test->mapping.features[key] == FPS_NO_FEATURE;
    for (uint32_t label = 0; label < fps_ids_count(test->rows->labels); label++)
        classes += test->mapping.classes[label] == FPS_NO_CLASS;
    if (features > 0)
        fps_plan_add_note(plan, "%" PRIu64 " feature%s only in test records, and left out",
                          features, fps_plural(features));
    if (classes > 0)
        fps_plan_add_note(plan, "%" PRIu64 " label%s only in test records, and never predicted",
                          classes, fps_plural(classes));
}

static void note_namesakes(const fps_tabular_schema *schema, struct fps_plan *plan)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (uint64_t k = 0; k < fps_tabular_class_count(schema); k++) {
        const char *name = fps_tabular_class_name(schema, k);
        if (!g_hash_table_add(seen, g_utf8_casefold(name, -1))) {
            fps_plan_add_note(plan, "the class \"%s\" differs from another only in letter case",
                              fps_text_show(name).text);
            return;
        }
    }
}

static bool read_test(fps_tabular_reading *test, struct fps_rows_request request,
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

static bool prepare_here(const fps_job *job, const struct fps_data *data,
                         struct fps_tabular_needs needs, fps_draft *draft, GError **error)
{
    g_auto(fps_tabular_reading) input = {0};
    g_auto(fps_tabular_reading) test = {0};
    uint64_t every = job->test.holdout_every;
    bool classifies = needs.labelling == FPS_LABELS_CLASSES;
    struct fps_rows_request request = fps_tabular_request(job, data, classifies, false);
    request.labelling = needs.labelling;
    request.expects_gaps = needs.expects_gaps;
    if (!fps_tabular_read(&input, request, NULL, every, &draft->plan, error) ||
        !fps_schema_check_trainable(input.own, error) ||
        (data->test != NULL && !read_test(&test, fps_tabular_request(job, data, classifies, true),
                                          input.own, &draft->plan, error)))
        return false;
    uint64_t count = input.rows->count;
    if (every > count)
        return fps_fail(error, FPS_INVALID,
                        "test.holdout_every: %" PRIu64 " holds nothing out of %" PRIu64 " record%s",
                        every, count, fps_plural(count));
    note_namesakes(input.own, &draft->plan);
    note_strangers(test.rows != NULL ? &test : &input, &draft->plan);
    struct fps_deal deal = {input.own,
                            fps_tabular_hand(&input),
                            fps_tabular_hand(&test),
                            every,
                            fps_deal_units(job->units, count - (every != 0 ? count / every : 0),
                                           input.rows->entries, needs.is_light),
                            .resources = &data->resources};
    if (job->units == 0 && needs.least_unit_records > 0)
        deal.units = CLAMP(count / needs.least_unit_records, 1, deal.units);
    if (input.rows->image_rows > 0) {
        fps_plan_set_fact(&draft->plan, FPS_FACT_IMAGE_ROWS, (double)input.rows->image_rows);
        fps_plan_set_fact(&draft->plan, FPS_FACT_IMAGE_COLUMNS, (double)input.rows->image_columns);
    }
    struct fps_examples_measures total = {0};
    fps_draft_reserve_units(draft, deal.units);
    return store_units(deal, (struct store){.draft = draft}, &total, error) &&
           fps_tabular_conclude(draft, input.own, &total, error);
}

static bool prepare_for_sites(const fps_job *job, const struct fps_data *data, bool classifies,
                              fps_draft *draft, GError **error)
{
    g_auto(fps_tabular_reading) test = {0};
    if (data->test == NULL) {
        fps_draft_reserve_sites(draft, 0);
        return true;
    }
    if (!read_test(&test, fps_tabular_request(job, data, classifies, true), NULL, &draft->plan,
                   error))
        return false;
    struct fps_deal deal = {test.own, .test = fps_tabular_hand(&test),
                            .units = test.rows->entries / FPS_UNIT_ENTRIES + 1,
                            .resources = &data->resources};
    deal.units = fps_deal_units(MIN(deal.units, FPS_MOST_UNITS - FPS_MOST_SITES), test.rows->count,
                                0, false);
    struct fps_examples_measures total = {0};
    g_autoptr(GBytes) schema = fps_schema_bytes(test.own);
    fps_draft_reserve_sites(draft, deal.units);
    return store_units(deal, (struct store){draft, FPS_MOST_SITES, .group = 1}, &total, error) &&
           fps_draft_attach(draft, FPS_TEST_SCHEMA_ATTACHMENT, schema, error);
}

bool fps_tabular_prepare(const fps_job *job, const struct fps_data *data,
                         struct fps_tabular_needs needs, fps_draft *draft, GError **error)
{
    bool ok =
        job->input.dataset != NULL
            ? prepare_for_sites(job, data, needs.labelling == FPS_LABELS_CLASSES, draft, error)
            : prepare_here(job, data, needs, draft, error);
    return ok || (error != NULL && fps_error_status(*error) == FPS_CONFLICT &&
                  fps_error_recode(error, FPS_INVALID));
}
