/* At a federated site: profiles and loads its data. This file sends out only the profile, a JSON
 * object:
 *
 *     schema              inferred from the site's training records
 *     records, held_out   how many records it trains and tests on
 *     skipped             how many bad records it left out
 *     bound, norm         as in the plan's metadata, and rounded as coarsely
 *     mean, spread        likewise, of numeric labels
 *     numbers, label      the statistics of each numeric feature and of numeric labels, rounded
 *     pixel_bound         the power of two at or above the largest value, if the records are images
 *
 * `bound`, `norm`, `mean` and `spread` are under the encoding of fps_site_stats_encode. */
#include "apps/learn/tabular/load.h"
#include "apps/learn/tabular/sites/merge_schema.h"
#include "apps/learn/tabular/sites/site_stats.h"

enum {
    MIN_TO_CALL_PERSONAL = 20 /* classes */
};

/* Class names are sent to the server, so this refuses labels that look personal, such as people's
 * names. */
static bool check_shareable(const fps_job *job, const fps_tabular_input *input, GError **error)
{
    uint64_t classes = fps_tabular_class_count(input->inferred_schema);
    return job->input.classes != NULL || classes < MIN_TO_CALL_PERSONAL ||
           2 * classes <= input->records->count ||
           fps_fail(error, FPS_CONFLICT,
                    "most of its records have a label of their own, which it does not share; check "
                    "input.columns.label, or declare input.classes");
}

static bool keep_unit(void *context, G_GNUC_UNUSED size_t unit, GBytes *blob,
                      G_GNUC_UNUSED GError **error)
{
    *(GBytes **)context = g_bytes_ref(blob);
    return true;
}

static bool read_site(fps_tabular_input *input, const fps_job *job, const struct fps_data *data,
                      bool classifies, uint64_t *skipped, GError **error)
{
    struct fps_plan plan = {0};
    bool ok = fps_tabular_read(input, fps_tabular_request(job, data, classifies, false), NULL,
                               job->test.holdout_every, &plan, error) &&
              check_shareable(job, input, error);
    *skipped = plan.records_skipped + fps_source_skipped_before(data->input);
    fps_plan_clear(&plan);
    return ok;
}

/* Returns the site's records as one unit. Their mapping leads to `schema`. */
static GBytes *build_unit(const fps_tabular_input *input, const fps_tabular_schema *schema,
                          const fps_job *job, const struct fps_data *data, GError **error)
{
    GBytes *unit = NULL;
    fps_round_robin(&(struct fps_round_robin){schema, fps_tabular_mapped(input),
                                              .holdout_every = job->test.holdout_every, .units = 1,
                                              .resources = &data->resources,
                                              .handle_unit = keep_unit, .context = &unit},
                    error);
    return unit;
}

static bool encode_own(const fps_tabular_input *input, const fps_job *job, fps_input_stats *stats,
                       GError **error)
{
    fps_tabular_schema *own = input->inferred_schema;
    if (!fps_input_stats_collect(stats, input->records, &input->mapping, own,
                                 job->test.holdout_every, error))
        return false;
    fps_site_stats_round(stats);
    fps_site_stats_encode(stats, own);
    return true;
}

GBytes *fps_tabular_profile(const fps_job *job, const struct fps_data *data, bool classifies,
                            GError **error)
{
    g_auto(fps_tabular_input) input = {0};
    g_auto(fps_input_stats) numbers = {0};
    uint64_t skipped = 0;
    if (!read_site(&input, job, data, classifies, &skipped, error) ||
        !encode_own(&input, job, &numbers, error))
        return NULL;
    const fps_tabular_schema *own = input.inferred_schema;
    g_autoptr(GBytes) unit = build_unit(&input, own, job, data, error);
    if (unit == NULL)
        return NULL;
    struct fps_examples_stats stats = fps_unit_compute_stats(unit);
    g_autoptr(json_t) profile =
        json_pack("{sO sI sI sI sf sf}", "schema", own->json, "records", (json_int_t)stats.records,
                  "held_out", (json_int_t)stats.held_out, "skipped", (json_int_t)skipped, "bound",
                  fps_examples_stats_bound(&stats), "norm", fps_examples_stats_norm(&stats));
    fps_site_stats_write(&numbers, own, profile);
    struct fps_label_range labels = fps_examples_stats_labels(&stats);
    if (!classifies)
        json_object_update_new(profile,
                               json_pack("{sf sf}", "mean", labels.mean, "spread", labels.spread));
    char *text = json_dumps(profile, JSON_COMPACT);
    return g_bytes_new_take(text, strlen(text));
}

static bool check_classes(const fps_tabular_schema *own, const double *classes, GError **error)
{
    for (uint64_t k = 0; k < fps_tabular_class_count(own); k++)
        if (classes[k] == FPS_NO_CLASS)
            return fps_fail(error, FPS_CONFLICT,
                            "it has the class \"%s\", which the job started without; declare all "
                            "in input.classes",
                            fps_text_excerpt(fps_tabular_class_name(own, k)).text);
    return true;
}

bool fps_tabular_load_site(const fps_job *job, const struct fps_data *data, bool classifies,
                           GBytes *schema, struct fps_site_unit *unit, GError **error)
{
    g_autoptr(fps_tabular_schema) shared = fps_tabular_schema_parse(schema, error);
    g_auto(fps_tabular_input) input = {0};
    uint64_t skipped = 0;
    if (shared == NULL || !read_site(&input, job, data, classifies, &skipped, error))
        return false;
    const fps_tabular_schema *own = input.inferred_schema;
    g_autofree char *mismatch = fps_schema_mismatch(own, shared);
    if (mismatch != NULL)
        return fps_fail(error, FPS_CONFLICT, "%s", mismatch);
    g_auto(fps_mapping) between = fps_mapping_between(own, shared);
    if (!check_classes(own, between.classes, error))
        return false;
    fps_mapping_redirect(&input.mapping, input.records, &between);
    if ((unit->input = build_unit(&input, shared, job, data, error)) == NULL)
        return false;
    unit->records = fps_examples_view(g_bytes_get_data(unit->input, NULL)).records;
    return true;
}
