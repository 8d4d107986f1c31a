/* On the coordinator: merges the sites' profiles into the shared schema and the plan's metadata. */
#include "apps/learn/tabular/encoding/shift.h"
#include "apps/learn/tabular/labels.h"
#include "apps/learn/tabular/sites/merge_schema.h"
#include "apps/learn/tabular/sites/merge_stats.h"
#include "apps/learn/tabular/unknown.h"

#include <math.h>

/* The statistics that a profile reports about a site's records. They are untrusted. */
enum site_stat {
    RECORDS,
    HELD_OUT,
    SKIPPED,
    BOUND,
    NORM,
    MEAN,
    SPREAD,
    SITE_STATS
};

struct site_entry {
    struct fps_site_profile *profile;
    json_t *json; /* of the profile */
    double reported[SITE_STATS];
};

typedef struct site_set {
    GPtrArray *schemas;
    GArray *entries; /* of struct site_entry, in the order of `schemas` */
} site_set;

static void clear_site_set(site_set *sites)
{
    for (size_t i = 0; i < sites->entries->len; i++)
        json_decref(g_array_index(sites->entries, struct site_entry, i).json);
    g_ptr_array_unref(sites->schemas);
    g_array_unref(sites->entries);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(site_set, clear_site_set)

static json_t *parse_json(GBytes *bytes)
{
    return json_loadb(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes),
                      JSON_REJECT_DUPLICATES, NULL);
}

static bool read_stats(json_t *json, double *reported)
{
    json_int_t records = 0, held_out = 0;
    if (json_unpack(json, "{sI sI sF sF}", "records", &records, "held_out", &held_out, "bound",
                    &reported[BOUND], "norm", &reported[NORM]) != 0)
        return false;
    reported[RECORDS] = (double)records;
    reported[HELD_OUT] = (double)held_out;
    reported[SKIPPED] = (uint32_t)json_integer_value(json_object_get(json, "skipped"));
    reported[MEAN] = fps_json_number_at(json, "mean");
    reported[SPREAD] = fps_json_number_at(json, "spread");
    return fabs(reported[MEAN]) + fabs(reported[SPREAD]) <= 0x1p130 && records > 0 &&
           records < UINT32_MAX && held_out >= 0 && held_out < UINT32_MAX && reported[BOUND] > 0 &&
           reported[BOUND] <= 0x1p128 && reported[NORM] >= 0 && reported[NORM] <= 0x1p290;
}

static void clamp_stats(GPtrArray *matching, uint64_t faulty)
{
    g_autofree double *column = g_new(double, matching->len);
    double **rows = (double **)matching->pdata;
    for (enum site_stat which = 0; which < SITE_STATS; which++) {
        for (size_t i = 0; i < matching->len; i++)
            column[i] = rows[i][which];
        fps_robust_clamp(column, matching->len, faulty);
        for (size_t i = 0; i < matching->len; i++)
            rows[i][which] = column[i];
    }
}

static void add_stats(struct fps_examples_stats *total, const double *reported)
{
    double records = reported[RECORDS], mean = reported[MEAN], spread = reported[SPREAD];
    struct fps_examples_stats stats = {
        (uint64_t)records,        (uint64_t)reported[HELD_OUT],
        reported[BOUND] / 2,      reported[NORM] * records,
        .labels = mean * records, .label_squares = (mean * mean + spread * spread) * records};
    fps_examples_stats_add(total, &stats);
}

static void add_site(site_set *sites, struct fps_site_profile *profile, bool classifies)
{
    g_autoptr(json_t) json = parse_json(profile->description);
    struct site_entry entry = {.profile = profile};
    g_autoptr(fps_tabular_schema) schema = fps_schema_new(json_object_get(json, "schema"), NULL);
    g_auto(fps_input_stats) numbers = {0};
    if (schema == NULL || !read_stats(json, entry.reported) ||
        !fps_site_stats_read(&numbers, schema, json) ||
        classifies != (fps_tabular_class_count(schema) > 0)) {
        profile->mismatch = g_strdup("the description of its data is damaged");
        return;
    }
    fps_site_stats_encode(&numbers, schema);
    g_ptr_array_add(sites->schemas, g_steal_pointer(&schema));
    entry.json = g_steal_pointer(&json);
    g_array_append_val(sites->entries, entry);
}

static void note_extra_columns(struct fps_plan *plan, const char *site,
                               const fps_tabular_schema *own, const fps_tabular_schema *shared)
{
    FPS_EACH (column, own->column_set.columns) {
        if (fps_column_use_is_feature(column->use) &&
            fps_column_set_find(&shared->column_set, column->name) == FPS_NO_COLUMN) {
            fps_plan_add_note(plan,
                              "site %s: columns that most sites lack are ignored, such as \"%s\"",
                              site, fps_text_excerpt(column->name).text);
            return;
        }
    }
}

/* Elects a schema, and merges those of the sites that match it. Adds their stats to `total`. */
static fps_tabular_schema *merge_site_schemas(const site_set *sites, const fps_job *job,
                                              struct fps_encoding_policy policy,
                                              struct fps_plan *plan,
                                              struct fps_examples_stats *total, GError **error)
{
    fps_tabular_schema **schemas = (fps_tabular_schema **)sites->schemas->pdata;
    struct site_entry *entries = (void *)sites->entries->data;
    size_t elected =
        fps_schemas_elect(schemas, sites->schemas->len, job->aggregate.faulty.value > 0);
    g_autoptr(GPtrArray) matching = g_ptr_array_new();
    g_autoptr(GPtrArray) reported = g_ptr_array_new();
    g_autofree struct fps_site_sizes *sizes = g_new(struct fps_site_sizes, sites->schemas->len);
    for (size_t i = 0; i < sites->schemas->len; i++) {
        g_autofree char *mismatch = fps_schema_mismatch(schemas[i], schemas[elected]);
        if (mismatch != NULL) {
            entries[i].profile->mismatch = g_strdup_printf(
                "it does not match site %s: %s", entries[elected].profile->site, mismatch);
        } else {
            double *own = entries[i].reported;
            sizes[matching->len] = (struct fps_site_sizes){schemas[i], entries[i].json, &own[BOUND],
                                                           &own[NORM], &own[MEAN]};
            g_ptr_array_add(matching, schemas[i]);
            g_ptr_array_add(reported, own);
            note_extra_columns(plan, entries[i].profile->site, schemas[i], schemas[elected]);
        }
    }
    fps_tabular_schema *shared = fps_schemas_merge(
        schemas[elected], (fps_tabular_schema **)matching->pdata, matching->len, job, error);
    if (shared != NULL)
        fps_sites_choose_encoding(shared, sizes, matching->len, job, policy);
    clamp_stats(reported, job->aggregate.faulty.value);
    for (size_t i = 0; i < reported->len; i++) {
        add_stats(total, reported->pdata[i]);
        plan->records_skipped += (uint64_t)((const double *)reported->pdata[i])[SKIPPED];
    }
    return shared;
}

static bool translate_unit(fps_plan_builder *builder, size_t index, const fps_tabular_schema *own,
                           const fps_tabular_schema *shared, const fps_mapping *mapping,
                           fps_value_counts *counts, struct fps_examples_stats *total,
                           GError **error)
{
    struct fps_unit unit = builder->plan.units.at[index];
    g_autoptr(GBytes) stored = builder->blobs.get(builder->blobs.self, &unit.digest, error);
    if (stored == NULL)
        return false;
    g_autoptr(GBytes) aligned =
        g_bytes_new(g_bytes_get_data(stored, NULL), g_bytes_get_size(stored));
    if (!fps_examples_check(g_bytes_get_data(aligned, NULL), g_bytes_get_size(aligned),
                            own->features, fps_tabular_class_count(own), error))
        return false;
    fps_unknown_count_unit(counts, own, aligned);
    struct fps_examples examples = fps_examples_view(g_bytes_get_data(aligned, NULL));
    g_autoptr(GString) records = fps_unit_decode(own, &examples);
    g_autoptr(GBytes) blob =
        fps_unit_build(shared, (struct fps_mapped_span){0},
                       (struct fps_mapped_span){{records->str, records->len}, mapping}, error);
    if (blob == NULL)
        return false;
    total->held_out += fps_examples_view(g_bytes_get_data(blob, NULL)).held_out;
    return fps_plan_builder_set_unit(builder, index, unit.group, unit.moments, blob, error);
}

static bool translate_test(fps_plan_builder *builder, const fps_tabular_schema *shared,
                           struct fps_examples_stats *total, GError **error)
{
    GBytes *artifact = fps_plan_builder_artifact(builder, FPS_TEST_SCHEMA_ARTIFACT, error);
    g_autoptr(json_t) json = artifact != NULL ? parse_json(artifact) : NULL;
    g_autoptr(fps_tabular_schema) own = artifact != NULL ? fps_schema_new(json, error) : NULL;
    if (own == NULL)
        return false;
    g_autofree char *mismatch = fps_schema_mismatch(own, shared);
    if (mismatch != NULL)
        return fps_fail(error, FPS_INVALID, "test.path does not match the sites: %s", mismatch);
    g_auto(fps_mapping) mapping = fps_mapping_between(own, shared);
    g_auto(fps_value_counts) counts = {0};
    for (size_t index = FPS_MAX_SITES; index < builder->plan.units.count; index++)
        if (!translate_unit(builder, index, own, shared, &mapping, &counts, total, error))
            return false;
    fps_plan_builder_remove_artifact(builder, FPS_TEST_SCHEMA_ARTIFACT);
    return fps_unknown_check_counts(&counts, own, shared, total->records, &builder->plan, error);
}

bool fps_tabular_merge_profiles(const fps_job *job, struct fps_site_profile *profiles, size_t count,
                                bool classifies, struct fps_encoding_policy policy,
                                fps_plan_builder *builder, GError **error)
{
    g_auto(site_set) sites = {
        g_ptr_array_new_with_free_func((GDestroyNotify)fps_tabular_schema_free),
        g_array_new(FALSE, FALSE, sizeof(struct site_entry))};
    for (size_t i = 0; i < count; i++)
        add_site(&sites, &profiles[i], classifies);
    if (sites.schemas->len == 0)
        return fps_fail(error, FPS_FAILED, "no site could describe its data");
    struct fps_examples_stats total = {0};
    g_autoptr(fps_tabular_schema) shared =
        merge_site_schemas(&sites, job, policy, &builder->plan, &total, error);
    if (shared == NULL || !fps_schema_check_trainable(shared, error) ||
        !fps_labels_check_shared(job, shared, total.records + total.held_out, error) ||
        (builder->plan.units.count > FPS_MAX_SITES &&
         !translate_test(builder, shared, &total, error)))
        return fps_error_recode(error, FPS_INVALID);
    builder->plan.records_read =
        total.records + (job->test.holdout_every != 0 ? total.held_out : 0);
    return fps_tabular_finish_plan(builder, shared, &total, error);
}
