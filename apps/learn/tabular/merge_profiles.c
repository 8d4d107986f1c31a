/* On the coordinator: the sites' surveys to the schema that they will share. */
#include "apps/learn/tabular/load.h"
#include "apps/learn/tabular/merge_schema.h"

#include <math.h>

/* What a survey says of a site's records. */
enum claim {
    RECORDS,
    HELD_OUT,
    SKIPPED,
    BOUND,
    NORM,
    MEAN,
    SPREAD,
    CLAIMS
};

struct member {
    struct fps_site_profile *survey;
    double claims[CLAIMS];
};

typedef struct replica_job {
    GPtrArray *schemas;
    GArray *members; /* in the same order */
} replica_job;

static void clear_council(replica_job *c)
{
    g_ptr_array_unref(c->schemas);
    g_array_unref(c->members);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(replica_job, clear_council)

static json_t *parse_json(GBytes *bytes)
{
    return json_loadb(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes),
                      JSON_REJECT_DUPLICATES, NULL);
}

static bool read_claims(json_t *json, double *claims)
{
    json_int_t records = 0, held_out = 0;
    if (json_unpack(json, "{sI sI sF sF}", "records", &records, "held_out", &held_out, "bound",
                    &claims[BOUND], "norm", &claims[NORM]) != 0)
        return false;
    claims[RECORDS] = (double)records;
    claims[HELD_OUT] = (double)held_out;
    claims[SKIPPED] = (uint32_t)json_integer_value(json_object_get(json, "skipped"));
    claims[MEAN] = fps_json_number_at(json, "mean");
    claims[SPREAD] = fps_json_number_at(json, "spread");
    return fabs(claims[MEAN]) + fabs(claims[SPREAD]) <= 0x1p130 && records > 0 &&
           records < UINT32_MAX && held_out >= 0 && held_out < UINT32_MAX && claims[BOUND] > 0 &&
           claims[BOUND] <= 0x1p128 && claims[NORM] >= 0 && claims[NORM] <= 0x1p290;
}

static void bound_claims(GPtrArray *fitting, uint64_t faulty)
{
    g_autofree double *column = g_new(double, fitting->len);
    double **rows = (double **)fitting->pdata;
    for (enum claim claim = 0; claim < CLAIMS; claim++) {
        for (size_t i = 0; i < fitting->len; i++)
            column[i] = rows[i][claim];
        fps_robust_clamp(column, fitting->len, faulty);
        for (size_t i = 0; i < fitting->len; i++)
            rows[i][claim] = column[i];
    }
}

static void add_claims(struct fps_examples_stats *total, const double *claims)
{
    double records = claims[RECORDS], mean = claims[MEAN], spread = claims[SPREAD];
    struct fps_examples_stats measures = {
        (uint64_t)records,        (uint64_t)claims[HELD_OUT],
        claims[BOUND] / 2,        claims[NORM] * records,
        .labels = mean * records, .label_squares = (mean * mean + spread * spread) * records};
    fps_examples_stats_add(total, &measures);
}

static void admit(replica_job *c, struct fps_site_profile *profile, bool classifies)
{
    g_autoptr(json_t) json = parse_json(profile->description);
    struct member member = {.survey = profile};
    g_autoptr(fps_tabular_schema) schema = fps_schema_new(json_object_get(json, "schema"), NULL);
    if (schema == NULL || !read_claims(json, member.claims) ||
        classifies != (fps_tabular_class_count(schema) > 0)) {
        profile->mismatch = g_strdup("the description of its data is damaged");
        return;
    }
    g_ptr_array_add(c->schemas, g_steal_pointer(&schema));
    g_array_append_val(c->members, member);
}

static void note_surplus(struct fps_plan *plan, const char *site, const fps_tabular_schema *own,
                         const fps_tabular_schema *shared)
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

/* Of the sites that fit the elected one, which `total` gets the measures of. */
static fps_tabular_schema *agree(const replica_job *c, const fps_job *job, struct fps_plan *plan,
                                 struct fps_examples_stats *total, GError **error)
{
    fps_tabular_schema **schemas = (fps_tabular_schema **)c->schemas->pdata;
    struct member *members = (void *)c->members->data;
    size_t leader = fps_schemas_elect(schemas, c->schemas->len, job->aggregate.faulty.value > 0);
    g_autoptr(GPtrArray) fitting = g_ptr_array_new();
    g_autoptr(GPtrArray) claims = g_ptr_array_new();
    for (size_t i = 0; i < c->schemas->len; i++) {
        g_autofree char *misfit = fps_schema_mismatch(schemas[i], schemas[leader]);
        if (misfit != NULL) {
            members[i].survey->mismatch = g_strdup_printf("it does not match site %s: %s",
                                                          members[leader].survey->site, misfit);
        } else {
            g_ptr_array_add(fitting, schemas[i]);
            g_ptr_array_add(claims, members[i].claims);
            note_surplus(plan, members[i].survey->site, schemas[i], schemas[leader]);
        }
    }
    bound_claims(claims, job->aggregate.faulty.value);
    for (size_t i = 0; i < claims->len; i++) {
        add_claims(total, claims->pdata[i]);
        plan->records_skipped += (uint64_t)((const double *)claims->pdata[i])[SKIPPED];
    }
    return fps_schemas_merge(schemas[leader], (fps_tabular_schema **)fitting->pdata, fitting->len,
                             job, error);
}

static bool translate_unit(fps_plan_builder *builder, size_t index, const fps_tabular_schema *own,
                           uint32_t *const maps[2], struct fps_examples_stats *total,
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
    g_autoptr(GBytes) blob = fps_examples_translate(aligned, maps[0], maps[1]);
    total->held_out += fps_examples_view(g_bytes_get_data(blob, NULL)).held_out;
    return fps_plan_builder_set_unit(builder, index, unit.group, unit.moments, blob, error);
}

static bool translate_test(fps_plan_builder *builder, const fps_tabular_schema *shared,
                           struct fps_examples_stats *total, GError **error)
{
    GBytes *attached = fps_plan_builder_artifact(builder, FPS_TEST_SCHEMA_ARTIFACT, error);
    g_autoptr(json_t) json = attached != NULL ? parse_json(attached) : NULL;
    g_autoptr(fps_tabular_schema) own = attached != NULL ? fps_schema_new(json, error) : NULL;
    if (own == NULL)
        return false;
    g_autofree char *misfit = fps_schema_mismatch(own, shared);
    if (misfit != NULL)
        return fps_fail(error, FPS_INVALID, "test.path does not match the sites: %s", misfit);
    g_autofree uint32_t *features = fps_tabular_match_features(own, shared);
    g_autofree uint32_t *classes = fps_tabular_match_classes(own, shared);
    for (size_t index = FPS_MAX_SITES; index < builder->plan.units.count; index++)
        if (!translate_unit(builder, index, own, (uint32_t *[]){features, classes}, total, error))
            return false;
    fps_plan_builder_remove_artifact(builder, FPS_TEST_SCHEMA_ARTIFACT);
    return true;
}

bool fps_tabular_merge_profiles(const fps_job *job, struct fps_site_profile *profiles, size_t count,
                                bool classifies, fps_plan_builder *builder, GError **error)
{
    g_auto(replica_job) c = {
        g_ptr_array_new_with_free_func((GDestroyNotify)fps_tabular_schema_free),
        g_array_new(FALSE, FALSE, sizeof(struct member))};
    for (size_t i = 0; i < count; i++)
        admit(&c, &profiles[i], classifies);
    if (c.schemas->len == 0)
        return fps_fail(error, FPS_FAILED, "no site could describe its data");
    struct fps_examples_stats total = {0};
    g_autoptr(fps_tabular_schema) shared = agree(&c, job, &builder->plan, &total, error);
    if (shared == NULL || !fps_schema_check_trainable(shared, error) ||
        (builder->plan.units.count > FPS_MAX_SITES &&
         !translate_test(builder, shared, &total, error)))
        return fps_error_recode(error, FPS_INVALID);
    builder->plan.records_read =
        total.records + (job->test.holdout_every != 0 ? total.held_out : 0);
    return fps_tabular_finish_plan(builder, shared, &total, error);
}
