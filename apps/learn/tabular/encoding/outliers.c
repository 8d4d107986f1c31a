#include "apps/learn/tabular/encoding/outliers.h"

#include "apps/learn/tabular/record_cursor.h"
#include "apps/learn/tabular/schema/infer_schema.h"
#include "common/base/text.h"

#include <math.h>
#include <stdlib.h>

#define TRIMMED_SHARE 0.02      /* at each end */
#define WIDE_TRIMMED_SHARE 0.15 /* for a frequent code such as 9999 */
#define MIN_WIDE_RATIO 16.0     /* of the spreads under the two shares */
#define MIN_RATIO 4.0           /* of a feature's spread to that of its bulk */
#define MAX_RATIO 0x1p64        /* keeps the outliers well within a float */
#define END_SHARE 0.2           /* the lowest and the highest values, whose classes show a trend */
#define CLEAR_MAJORITY 0.7

enum {
    MAX_SAMPLE = 1024, /* records */
    MIN_SAMPLE = 20,   /* values of a feature */
};

struct point {
    double value, class;
};

struct column {
    struct fps_feature_stats *stats;
    FPS_LIST(struct point) sample; /* of the values that are not zero */
    double low_class, high_class;  /* FPS_NO_CLASS unless one has a clear majority */
};

struct finder {
    const fps_tabular_input *input;
    uint64_t holdout_every;
    struct column **columns; /* by feature; NULL for one without stats */
};

typedef void visit_fn(struct column *column, struct point point);

static void visit_record(const struct finder *f, const struct fps_labelled_record *record,
                         visit_fn *visit)
{
    const fps_mapping *mapping = &f->input->mapping;
    for (size_t entry = 0; entry < record->count; entry++) {
        uint32_t feature = fps_mapping_feature(mapping, record, entry);
        struct point point = {fps_labelled_value(record, entry), mapping->classes[record->class]};
        if (feature != FPS_NO_FEATURE && f->columns[feature] != NULL && point.value != 0)
            visit(f->columns[feature], point);
    }
}

/* Visits the values of one training record in `step`. */
static bool visit_records(const struct finder *f, uint64_t step, visit_fn *visit, GError **error)
{
    uint64_t seen = 0;
    g_auto(fps_record_cursor) cursor = {f->input->records, f->holdout_every,
                                        .wants_held_out = false};
    for (const struct fps_labelled_record *record;
         (record = fps_record_cursor_next(&cursor, error)) != NULL;)
        if (seen++ % step == 0)
            visit_record(f, record, visit);
    return !cursor.has_failed;
}

static void add_to_sample(struct column *column, struct point point)
{
    *fps_list_add(column->sample) = point;
}

static int by_value(const void *left, const void *right)
{
    const struct point *a = left, *b = right;
    return a->value != b->value ? (a->value > b->value) - (a->value < b->value)
                                : (a->class > b->class) - (a->class < b->class);
}

/* By the vote of Boyer and Moore. */
static double majority_class(const struct point *points, size_t count)
{
    double class = FPS_NO_CLASS;
    size_t lead = 0, votes = 0;
    for (size_t i = 0; i < count; i++) {
        class = lead == 0 ? points[i].class : class;
        lead = points[i].class == class ? lead + 1 : lead - 1;
    }
    for (size_t i = 0; i < count; i++)
        votes += points[i].class == class;
    return (double)votes >= CLEAR_MAJORITY * (double)count ? class : FPS_NO_CLASS;
}

static bool is_outlier(const struct fps_feature_stats *stats, double value)
{
    return fabs(value - stats->bulk_mean) > FPS_CLIP_VALUE * stats->bulk_spread;
}

/* Of the sorted sample without this share at each end. */
static struct fps_feature_stats trim(const struct column *column, double share)
{
    size_t count = column->sample.count, cut = (size_t)ceil(share * (double)count);
    struct fps_value_sums sums = {0};
    for (size_t i = cut; i < count - cut; i++)
        fps_value_sums_add(&sums, column->sample.at[i].value);
    return fps_value_sums_summarize(sums, sums.count / column->stats->share);
}

/* Missing values stand for the mean, so they would all be outliers if the mean is one. */
static void measure_bulk(struct column *column, double records)
{
    struct fps_feature_stats *stats = column->stats;
    struct point *points = column->sample.at;
    size_t count = column->sample.count, end = (size_t)(END_SHARE * (double)count);
    if (count < MIN_SAMPLE)
        return;
    qsort(points, count, sizeof *points, by_value);
    struct fps_feature_stats bulk = trim(column, TRIMMED_SHARE),
                             core = trim(column, WIDE_TRIMMED_SHARE);
    if (core.spread > 0 && bulk.spread > MIN_WIDE_RATIO * core.spread)
        bulk = core;
    stats->bulk_mean = bulk.mean;
    stats->bulk_spread = bulk.spread;
    if (stats->spread <= MIN_RATIO * bulk.spread || stats->spread > MAX_RATIO * bulk.spread ||
        (stats->count < records && is_outlier(stats, stats->mean)))
        stats->bulk_spread = 0;
    column->low_class = majority_class(points, end);
    column->high_class = majority_class(points + count - end, end);
}

static void check_trend(struct column *column, struct point point)
{
    struct fps_feature_stats *stats = column->stats;
    double expected = point.value < stats->bulk_mean ? column->low_class : column->high_class;
    if (column->low_class == column->high_class ||
        MIN(column->low_class, column->high_class) == FPS_NO_CLASS ||
        (is_outlier(stats, point.value) && point.class != expected))
        stats->bulk_spread = 0;
}

bool fps_outliers_find(fps_input_stats *stats, const fps_tabular_input *input,
                       enum fps_outlier_rule rule, uint64_t holdout_every, GError **error)
{
    size_t count = stats->features.count;
    if (rule == FPS_OUTLIERS_NONE || count == 0 || stats->pixel_bound > 0)
        return true;
    g_autofree struct column *columns = g_new0(struct column, count);
    g_autofree struct column **by_feature =
        g_new0(struct column *, input->inferred_schema->features);
    struct finder f = {input, holdout_every, by_feature};
    for (size_t i = 0; i < count; i++) {
        columns[i].stats = &stats->features.at[i];
        by_feature[columns[i].stats->feature] = &columns[i];
    }
    bool ok = visit_records(&f, (uint64_t)stats->records / MAX_SAMPLE + 1, add_to_sample, error);
    bool has_outliers = false;
    for (size_t i = 0; i < count; i++) {
        measure_bulk(&columns[i], stats->records);
        has_outliers |= columns[i].stats->bulk_spread > 0;
        fps_list_clear(columns[i].sample);
    }
    return ok &&
           (!has_outliers || rule == FPS_OUTLIERS_ALL || visit_records(&f, 1, check_trend, error));
}

void fps_outliers_report(const fps_input_stats *stats, const fps_tabular_schema *schema,
                         struct fps_plan *plan)
{
    g_autoptr(GString) name = g_string_new(NULL);
    size_t count = 0;
    FPS_EACH (feature, stats->features)
        if (feature->bulk_spread > 0 && count++ == 0)
            fps_tabular_feature_name(schema, feature->feature, name);
    if (count == 0)
        return;
    fps_plan_set_metadata(plan, FPS_META_CLIP_VALUE, FPS_CLIP_VALUE);
    fps_plan_add_decision(plan,
                          "outliers in %zu feature%s, such as \"%s\": SGD clips their gradients",
                          count, fps_plural(count), fps_text_excerpt(name->str).text);
}

void fps_outliers_clip_stats(struct fps_examples_stats *stats, GBytes *unit, double clip_value)
{
    struct fps_examples examples = fps_examples_view(g_bytes_get_data(unit, NULL));
    if (clip_value == 0 || examples.values == NULL)
        return;
    stats->squares = 0;
    for (size_t i = 0; i < fps_examples_first_entry(&examples, examples.records); i++) {
        double value = fmin(fabsf(examples.values[i]), clip_value);
        stats->squares += value * value;
    }
}
