#include "apps/learn/tabular/sites/site_stats.h"

#include "common/robust/aggregate.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

enum {
    KEPT_BITS = 10
};

static double round_beside(double value, double size)
{
    int exponent = size > 0 ? ilogb(size) - KEPT_BITS : 0;
    return size > 0 ? ldexp(round(ldexp(value, -exponent)), exponent) : value;
}

static void round_feature(struct fps_feature_stats *stats)
{
    stats->mean = round_beside(stats->mean, stats->spread);
    stats->spread = round_beside(stats->spread, stats->spread);
    stats->share = round_beside(stats->share, stats->share);
}

void fps_site_stats_round(fps_input_stats *stats)
{
    FPS_EACH (feature, stats->features)
        round_feature(feature);
    round_feature(&stats->label);
    stats->pixel_bound = stats->pixel_bound > 0 ? exp2(ceil(log2(stats->pixel_bound))) : 0;
}

void fps_site_stats_encode(const fps_input_stats *stats, fps_tabular_schema *own)
{
    struct fps_encoding_policy policy = {FPS_ENCODE_ALL, .shifts_labels = true, .is_for_sgd = true};
    fps_list_clear(own->encoding.codes);
    own->encoding = fps_choose_encoding(stats, own, policy);
}

static json_t *feature_json(const struct fps_feature_stats *stats)
{
    return json_pack("[ffffb]", stats->count, stats->share, stats->mean, stats->spread,
                     stats->is_binary);
}

void fps_site_stats_write(const fps_input_stats *stats, const fps_tabular_schema *schema,
                          json_t *profile)
{
    json_t *numbers = json_object();
    g_autoptr(GString) name = g_string_new(NULL);
    FPS_EACH (feature, stats->features) {
        fps_tabular_feature_name(schema, feature->feature, g_string_truncate(name, 0));
        if (stats->pixel_bound == 0 || fps_schema_has_columns(schema))
            json_object_set_new(numbers, name->str, feature_json(feature));
    }
    json_object_update_new(profile, json_pack("{so so sf}", "numbers", numbers, "label",
                                              feature_json(&stats->label), "pixel_bound",
                                              stats->pixel_bound));
}

static bool read_feature(json_t *json, double records, struct fps_feature_stats *stats)
{
    int is_binary = 0;
    if (json_unpack(json, "[FFFFb]", &stats->count, &stats->share, &stats->mean, &stats->spread,
                    &is_binary) != 0)
        return false;
    stats->is_binary = is_binary;
    return (stats->count == 0 || stats->count >= 1) && stats->count <= records &&
           (stats->share == 0 || stats->share >= 0x1p-33) && stats->share <= 1 &&
           fabs(stats->mean) <= FLT_MAX && stats->spread >= 0 && stats->spread <= FLT_MAX;
}

static int by_feature(const void *left, const void *right)
{
    const struct fps_feature_stats *a = left, *b = right;
    return (a->feature > b->feature) - (a->feature < b->feature);
}

bool fps_site_stats_read(fps_input_stats *stats, const fps_tabular_schema *schema, json_t *profile)
{
    json_t *numbers = json_object_get(profile, "numbers"), *json = NULL;
    const char *name = NULL;
    stats->records = fps_json_number_at(profile, "records");
    stats->pixel_bound = fps_json_number_at(profile, "pixel_bound");
    json_object_foreach (numbers, name, json) {
        struct fps_feature_stats feature = {.feature = fps_schema_find_numbers(schema, name)};
        if (!read_feature(json, stats->records, &feature))
            return false;
        if (feature.feature != FPS_NO_FEATURE)
            *fps_list_add(stats->features) = feature;
    }
    if (stats->features.count > 1)
        qsort(stats->features.at, stats->features.count, sizeof *stats->features.at, by_feature);
    return read_feature(json_object_get(profile, "label"), stats->records, &stats->label) &&
           stats->pixel_bound >= 0 && stats->pixel_bound <= UINT8_MAX + 1;
}

/* What the sites say of one feature. */
typedef struct poll {
    const struct fps_aggregate *aggregate;
    FPS_LIST(struct fps_feature_stats) reports;
} poll;

static void clear_poll(poll *p)
{
    fps_list_clear(p->reports);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(poll, clear_poll)

/* Combines a value for each report. The rules take floats, so they get each value's position in the
 * clamped range. With too few reports for the rule, it is the median. */
static double combine(const poll *p, double *values)
{
    size_t count = p->reports.count;
    fps_robust_clamp(values, count, p->aggregate->faulty.value);
    double min = values[0], max = values[0], position = 0;
    for (size_t i = 1; i < count; i++) {
        min = MIN(min, values[i]);
        max = MAX(max, values[i]);
    }
    if (min == max)
        return min;
    g_autofree float *positions = g_new(float, count);
    g_autofree struct fps_site_update *updates = g_new(struct fps_site_update, count);
    for (size_t i = 0; i < count; i++) {
        positions[i] = (float)((values[i] - min) / (max - min));
        updates[i] = (struct fps_site_update){&positions[i], p->reports.at[i].count};
    }
    g_autoptr(fps_aggregator) aggregator =
        fps_aggregator_new(updates, count, 1, p->aggregate->faulty.value);
    return fps_aggregator_combine(aggregator, p->aggregate->rule, &position, NULL)
               ? min + position * (max - min)
               : fps_robust_median(values, count);
}

/* The spread includes how far the sites' means lie apart. */
static struct fps_feature_stats combine_reports(const poll *p)
{
    struct fps_feature_stats result = {0};
    const struct fps_feature_stats *reports = p->reports.at;
    size_t count = p->reports.count;
    if (count <= p->aggregate->faulty.value)
        return result;
    g_autofree double *values = g_new(double, count);
    for (size_t i = 0; i < count; i++)
        values[i] = reports[i].mean;
    result.mean = combine(p, values);
    for (size_t i = 0; i < count; i++)
        values[i] = reports[i].spread * reports[i].spread +
                    (reports[i].mean - result.mean) * (reports[i].mean - result.mean);
    result.spread = sqrt(combine(p, values));
    for (size_t i = 0; i < count; i++)
        values[i] = reports[i].share;
    result.share = combine(p, values);
    for (size_t i = 0; i < count; i++)
        values[i] = reports[i].is_binary;
    result.is_binary = combine(p, values) >= 1;
    return result;
}

static void add_report(poll *p, struct fps_feature_stats report)
{
    if (report.count > 0)
        *fps_list_add(p->reports) = report;
}

/* The least feature that a site has yet to report on, or FPS_NO_FEATURE. */
static uint32_t next_feature(const fps_input_stats *sites, size_t count, const size_t *cursors)
{
    uint32_t feature = FPS_NO_FEATURE;
    for (size_t i = 0; i < count; i++)
        if (cursors[i] < sites[i].features.count)
            feature = MIN(feature, sites[i].features.at[cursors[i]].feature);
    return feature;
}

/* A site that does not list a numbered feature has it rarely or never, and counts as all zeros. */
static void combine_features(const fps_input_stats *sites, size_t count, bool is_table,
                             const struct fps_aggregate *aggregate, fps_input_stats *combined)
{
    g_autofree size_t *cursors = g_new0(size_t, count);
    for (uint32_t feature; (feature = next_feature(sites, count, cursors)) != FPS_NO_FEATURE;) {
        g_auto(poll) p = {.aggregate = aggregate};
        for (size_t i = 0; i < count; i++) {
            struct fps_feature_stats report = {.count = is_table ? 0 : sites[i].records};
            while (cursors[i] < sites[i].features.count &&
                   sites[i].features.at[cursors[i]].feature == feature)
                report = sites[i].features.at[cursors[i]++];
            add_report(&p, report);
        }
        struct fps_feature_stats *stats = fps_list_add(combined->features);
        *stats = combine_reports(&p);
        stats->feature = feature;
    }
}

void fps_site_stats_combine(const fps_input_stats *sites, size_t count,
                            const fps_tabular_schema *schema, const struct fps_aggregate *aggregate,
                            fps_input_stats *combined)
{
    g_auto(poll) labels = {.aggregate = aggregate};
    g_autofree double *bounds = g_new(double, count);
    g_autofree double *records = g_new(double, count);
    for (size_t i = 0; i < count; i++) {
        add_report(&labels, sites[i].label);
        bounds[i] = sites[i].pixel_bound;
        records[i] = sites[i].records;
    }
    combined->records = fps_robust_median(records, count) * (double)count;
    combined->label = combine_reports(&labels);
    combined->pixel_bound = fps_robust_median(bounds, count);
    combine_features(sites, count, fps_schema_has_columns(schema), aggregate, combined);
}
