/* At a federated site: profiles and loads its data. This file sends out only the profile, a JSON
 * object:
 *
 *     schema              inferred from the site's training records
 *     records, held_out   how many records it trains and tests on
 *     skipped             how many bad records it left out
 *     bound, norm         as in the plan's metadata, and rounded as coarsely
 *     mean, spread        likewise, of numeric labels */
#include "apps/learn/tabular/load.h"
#include "apps/learn/tabular/merge_schema.h"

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

/* Returns the site's records as one unit, and sets `own` to their inferred schema. */
static GBytes *read_site(const fps_job *job, const struct fps_data *data, bool classifies,
                         fps_tabular_schema **own, uint64_t *skipped, GError **error)
{
    g_auto(fps_tabular_input) input = {0};
    struct fps_plan plan = {0};
    GBytes *unit = NULL;
    uint64_t every = job->test.holdout_every;
    if (fps_tabular_read(&input, fps_tabular_request(job, data, classifies, false), NULL, every,
                         &plan, error) &&
        check_shareable(job, &input, error))
        fps_round_robin(&(struct fps_round_robin){input.inferred_schema, fps_tabular_mapped(&input),
                                                  .holdout_every = every, .units = 1,
                                                  .resources = &data->resources,
                                                  .handle_unit = keep_unit, .context = &unit},
                        error);
    *skipped = plan.records_skipped;
    fps_plan_clear(&plan);
    *own = g_steal_pointer(&input.inferred_schema);
    return unit;
}

GBytes *fps_tabular_profile(const fps_job *job, const struct fps_data *data, bool classifies,
                            GError **error)
{
    g_autoptr(fps_tabular_schema) own = NULL;
    uint64_t skipped = 0;
    g_autoptr(GBytes) unit = read_site(job, data, classifies, &own, &skipped, error);
    if (unit == NULL)
        return NULL;
    struct fps_examples_stats stats = fps_unit_compute_stats(unit);
    g_autoptr(json_t) profile =
        json_pack("{sO sI sI sI sf sf}", "schema", own->json, "records", (json_int_t)stats.records,
                  "held_out", (json_int_t)stats.held_out, "skipped", (json_int_t)skipped, "bound",
                  fps_examples_stats_bound(&stats), "norm", fps_examples_stats_norm(&stats));
    struct fps_label_range labels = fps_examples_stats_labels(&stats);
    if (!classifies)
        json_object_update_new(profile,
                               json_pack("{sf sf}", "mean", labels.mean, "spread", labels.spread));
    char *text = json_dumps(profile, JSON_COMPACT);
    return g_bytes_new_take(text, strlen(text));
}

static bool check_classes(const fps_tabular_schema *own, const uint32_t *classes, GError **error)
{
    for (uint64_t k = 0; k < fps_tabular_class_count(own); k++)
        if (classes[k] == UINT32_MAX)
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
    g_autoptr(fps_tabular_schema) own = NULL;
    uint64_t skipped = 0;
    g_autoptr(GBytes) blob =
        shared != NULL ? read_site(job, data, classifies, &own, &skipped, error) : NULL;
    if (blob == NULL)
        return false;
    g_autofree char *mismatch = fps_schema_mismatch(own, shared);
    if (mismatch != NULL)
        return fps_fail(error, FPS_CONFLICT, "%s", mismatch);
    g_autofree uint32_t *features = fps_tabular_match_features(own, shared);
    g_autofree uint32_t *classes = fps_tabular_match_classes(own, shared);
    if (!check_classes(own, classes, error))
        return false;
    unit->input = fps_examples_translate(blob, features, classes);
    unit->records = fps_examples_view(g_bytes_get_data(unit->input, NULL)).records;
    return true;
}
