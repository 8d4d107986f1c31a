#include "apps/learn/tabular/encoding/feature_stats.h"

#include "apps/learn/tabular/encoding/choose_encoding.h"
#include "apps/learn/tabular/record_cursor.h"
#include "apps/learn/tabular/schema/infer_schema.h"

#include <math.h>

#define FREQUENT_SHARE 0.25
#define MIN_PIXEL_SHARE 0.125 /* of the cells that are not zero, and likewise of those that are */

enum {
    MIN_PIXELS = 48
};

typedef struct collector {
    const fps_mapping *mapping;
    struct fps_value_sums
        *nonzeros; /* by feature; only the pages of those that occur are touched */
    double *gaps;  /* likewise */
    struct fps_value_sums labels;
    double entries, largest;
    bool has_only_bytes;
} collector;

static void clear_collector(collector *c)
{
    g_free(c->nonzeros);
    g_free(c->gaps);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(collector, clear_collector)

static void add_entries(collector *c, const struct fps_labelled_record *record)
{
    const uint32_t *gaps = c->mapping->gaps;
    for (size_t entry = 0; entry < record->count; entry++) {
        uint32_t feature = fps_mapping_feature(c->mapping, record, entry);
        double value = fps_labelled_value(record, entry);
        if (gaps != NULL && gaps[record->keys[entry]] != FPS_NO_FEATURE)
            c->gaps[gaps[record->keys[entry]]]++;
        if (feature == FPS_NO_FEATURE || value == 0)
            continue;
        fps_value_sums_add(&c->nonzeros[feature], value);
        if (c->has_only_bytes) {
            c->has_only_bytes = fps_is_byte(value);
            c->largest = MAX(c->largest, value);
            c->entries++;
        }
    }
}

static void add_image(collector *c, const struct fps_labelled_record *record)
{
    uint8_t largest = (uint8_t)c->largest;
    for (size_t i = 0; largest < UINT8_MAX && i < record->count; i++)
        largest = MAX(largest, ((const uint8_t *)record->keys)[i]);
    c->largest = largest;
}

static void add_record(collector *c, const struct fps_labelled_record *record, bool has_values)
{
    fps_value_sums_add(&c->labels, c->mapping->classes == NULL ? record->target : 0);
    if (record->form == FPS_LABELLED_BYTES)
        add_image(c, record);
    else if (record->form != FPS_LABELLED_TEXT && has_values)
        add_entries(c, record);
}

struct fps_feature_stats fps_value_sums_summarize(struct fps_value_sums sums, double count)
{
    if (sums.count == 0)
        return (struct fps_feature_stats){.count = count, .is_binary = true};
    double shift = sums.differences / sums.count, mean = sums.first + shift;
    double variance = fmax(sums.squares / sums.count - shift * shift, 0);
    double share = sums.count / count;
    return (struct fps_feature_stats){
        .count = count,
        .share = share,
        .mean = share * mean,
        .spread = sqrt(share * (variance + fmax(1 - share, 0) * mean * mean)),
        .is_binary = sums.first == 1 && sums.squares == 0};
}

static void list_features(const collector *c, const fps_tabular_schema *schema,
                          fps_input_stats *stats)
{
    bool is_table = fps_schema_has_columns(schema);
    uint64_t graded = 0;
    for (uint32_t feature = 0; feature < schema->features; feature++) {
        if (fps_schema_is_indicator(schema, feature))
            continue;
        struct fps_feature_stats own =
            fps_value_sums_summarize(c->nonzeros[feature], stats->records - c->gaps[feature]);
        own.feature = feature;
        graded += !own.is_binary;
        if (is_table ||
            (!own.is_binary && (own.share >= FREQUENT_SHARE || fps_needs_scaling(&own, schema))))
            *fps_list_add(stats->features) = own;
    }
    double share = c->entries / (stats->records * (double)schema->features);
    bool is_graded = graded >= MIN_PIXELS && 2 * graded > schema->features &&
                     share >= MIN_PIXEL_SHARE && share <= 1 - MIN_PIXEL_SHARE;
    if (c->has_only_bytes && (is_graded || schema->width > 0))
        stats->pixel_bound = c->largest;
}

bool fps_input_stats_collect(fps_input_stats *stats, const fps_labelled_data *records,
                             const fps_mapping *mapping, const fps_tabular_schema *schema,
                             uint64_t holdout_every, GError **error)
{
    g_auto(collector) c = {mapping, g_new0(struct fps_value_sums, schema->features + 1),
                           g_new0(double, schema->features + 1), .has_only_bytes = true};
    bool has_values = records->has_values || fps_schema_has_columns(schema);
    g_auto(fps_record_cursor) cursor = {records, holdout_every, .wants_held_out = false};
    for (const struct fps_labelled_record *record;
         (record = fps_record_cursor_next(&cursor, error)) != NULL;)
        add_record(&c, record, has_values);
    if (cursor.has_failed)
        return false;
    stats->records = c.labels.count;
    stats->label = fps_value_sums_summarize(c.labels, stats->records);
    if (has_values)
        list_features(&c, schema, stats);
    return true;
}

void fps_input_stats_clear(fps_input_stats *stats)
{
    fps_list_clear(stats->features);
}
