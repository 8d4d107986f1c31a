#include "apps/learn/tabular/load.h"

#include "apps/learn/tabular/encoding/choose_encoding.h"
#include "apps/learn/tabular/encoding/outliers.h"
#include "apps/learn/tabular/schema/infer_schema.h"
#include "common/base/text.h"

#include <inttypes.h>
#include <math.h>

void fps_tabular_input_clear(fps_tabular_input *input)
{
    g_clear_pointer(&input->records, fps_labelled_data_free);
    g_clear_pointer(&input->inferred_schema, fps_tabular_schema_free);
    fps_mapping_clear(&input->mapping);
}

/* A federated job does not know its sites' file names, so with the default format each site detects
 * the format from its own file. */
static const char *format_of(const fps_job *job, const fps_source *source)
{
    const char *const *formats = job->app->formats;
    const struct fps_input *input = fps_source_input(source);
    if (job->input.dataset == NULL)
        return job->input.format;
    return strcmp(input->format, formats[0]) == 0 ? fps_input_default_format(input, formats)
                                                  : input->format;
}

struct fps_labelled_request fps_tabular_request(const fps_job *job, const struct fps_data *data,
                                                bool classifies, bool is_test)
{
    fps_source *source = is_test ? data->test : data->input;
    return (struct fps_labelled_request){source,
                                         is_test ? data->test_labels : data->labels,
                                         format_of(job, source),
                                         classifies ? FPS_LABELS_CLASSES : FPS_LABELS_NUMBERS,
                                         job->input.scale,
                                         .trains = !is_test,
                                         .is_private = !is_test && job->input.dataset != NULL};
}

bool fps_tabular_read(fps_tabular_input *input, struct fps_labelled_request request,
                      const fps_tabular_schema *schema, uint64_t holdout_every,
                      struct fps_plan *plan, GError **error)
{
    bool is_text = strcmp(request.format, "labelled-text") == 0 ||
                   fps_column_is_set(&fps_source_input(request.source)->columns.text);
    if (schema != NULL &&
        (schema->is_text != is_text ||
         (!is_text && fps_schema_has_columns(schema) != fps_format_is_table(request.format))))
        return fps_fail(error, FPS_INVALID,
                        "the model was trained on %s, so it cannot read the format \"%s\"",
                        schema->is_text                  ? "text"
                        : fps_schema_has_columns(schema) ? "the columns of a table"
                                                         : "numbered features",
                        request.format);
    request.column_set =
        schema != NULL && fps_schema_has_columns(schema) ? &schema->column_set : NULL;
    return (input->records = fps_labelled_data_read(&request, plan, error)) != NULL &&
           fps_tabular_bind(input, request.source, schema, holdout_every, error);
}

bool fps_tabular_bind(fps_tabular_input *input, const fps_source *source,
                      const fps_tabular_schema *schema, uint64_t holdout_every, GError **error)
{
    if (schema == NULL)
        schema = input->inferred_schema =
            fps_infer_schema(input->records, fps_source_input(source), holdout_every, error);
    return schema != NULL && fps_mapping_init(&input->mapping, input->records, schema, error);
}

bool fps_tabular_encode(fps_tabular_input *input, struct fps_encoding_policy policy,
                        uint64_t holdout_every, struct fps_plan *plan, GError **error)
{
    g_auto(fps_input_stats) stats = {0};
    fps_tabular_schema *schema = input->inferred_schema;
    if (!fps_input_stats_collect(&stats, input->records, &input->mapping, schema, holdout_every,
                                 error) ||
        (fps_tabular_class_count(schema) > 0 &&
         !fps_outliers_find(&stats, input, policy.outliers, holdout_every, error)))
        return false;
    fps_outliers_report(&stats, schema, plan);
    fps_schema_set_encoding(schema, fps_choose_encoding(&stats, schema, policy));
    return true;
}

void fps_examples_stats_add(struct fps_examples_stats *total, const struct fps_examples_stats *more)
{
    total->records += more->records;
    total->held_out += more->held_out;
    total->largest = MAX(total->largest, more->largest);
    total->squares += more->squares;
    total->entries += more->entries;
    total->labels += more->labels;
    total->label_squares += more->label_squares;
}

double fps_examples_stats_bound(const struct fps_examples_stats *stats)
{
    int exponent = 0;
    frexp(stats->largest, &exponent);
    return ldexp(1, exponent);
}

double fps_examples_stats_norm(const struct fps_examples_stats *stats)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    return g_ascii_strtod(
        g_ascii_formatd(text, sizeof text, "%.2e", stats->squares / (double)MAX(stats->records, 1)),
        NULL);
}

struct fps_label_range fps_examples_stats_labels(const struct fps_examples_stats *stats)
{
    double records = (double)MAX(stats->records, 1), mean = stats->labels / records;
    double deviation = sqrt(fmax(stats->label_squares / records - mean * mean, 0));
    double spread =
        exp2(round(log2(deviation > 0x1p-20 * fabs(mean) ? deviation : fmax(fabs(mean), 1))));
    return (struct fps_label_range){round(16 * mean / spread) * spread / 16, spread};
}

bool fps_tabular_finish_plan(fps_plan_builder *builder, const fps_tabular_schema *schema,
                             const struct fps_examples_stats *total, GError **error)
{
    struct fps_plan *plan = &builder->plan;
    fps_plan_set_metadata(plan, FPS_META_FEATURES, (double)schema->features);
    fps_plan_set_metadata(plan, FPS_META_CLASSES, (double)fps_tabular_class_count(schema));
    fps_plan_set_metadata(plan, FPS_META_TRAINING, (double)total->records);
    fps_plan_set_metadata(plan, FPS_META_TEST, (double)total->held_out);
    fps_plan_set_metadata(plan, FPS_META_VALUE_BOUND, fps_examples_stats_bound(total));
    fps_plan_set_metadata(plan, FPS_META_NORM, fps_examples_stats_norm(total));
    if (total->entries > 0)
        fps_plan_set_metadata(plan, FPS_META_ENTRIES,
                              ceil(total->entries / (double)total->records));
    if (fps_tabular_class_count(schema) == 0 && total->label_squares > 0) {
        fps_plan_set_metadata(plan, FPS_META_LABEL_MEAN, fps_examples_stats_labels(total).mean);
        fps_plan_set_metadata(plan, FPS_META_LABEL_SPREAD, fps_examples_stats_labels(total).spread);
    }
    g_autoptr(GBytes) bytes = fps_schema_bytes(schema);
    return fps_plan_builder_add_artifact(builder, FPS_SCHEMA_ARTIFACT, bytes, error);
}
