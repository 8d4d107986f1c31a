#include "apps/learn/tabular/sites/merge_stats.h"

#include <math.h>

static double factor_of(const fps_tabular_schema *schema, struct fps_feature_code code)
{
    return ldexp(schema->scale, -code.exponent);
}

static double mean_square(const struct fps_feature_stats *stats, const fps_tabular_schema *schema,
                          struct fps_feature_code code)
{
    double size = factor_of(schema, code), distance = stats->mean - code.offset;
    return (stats->spread * stats->spread + distance * distance) * size * size;
}

/* Returns a bound on the feature's values under the shared code. No value is further from the mean
 * than the spread times the root of the count. */
static double recode_feature(const struct fps_site_sizes *site, const fps_tabular_schema *shared,
                             const struct fps_feature_stats *stats)
{
    g_autoptr(GString) name = g_string_new(NULL);
    fps_tabular_feature_name(shared, stats->feature, name);
    struct fps_feature_code to = fps_encoding_code(&shared->encoding, stats->feature),
                            from =
                                fps_encoding_code(&site->schema->encoding,
                                                  fps_schema_find_numbers(site->schema, name->str));
    if (stats->count == 0 || (from.offset == to.offset && from.exponent == to.exponent))
        return 0;
    *site->norm += stats->count / fps_json_number_at(site->profile, "records") *
                   (mean_square(stats, shared, to) - mean_square(stats, site->schema, from));
    return factor_of(shared, to) *
           fmin(*site->bound / factor_of(site->schema, from) + fabs(from.offset - to.offset),
                stats->spread * sqrt(stats->count) + fabs(stats->mean - to.offset));
}

/* Pixels are not listed one by one, and share an exponent. */
static void recode_pixels(const struct fps_site_sizes *site, const fps_tabular_schema *shared)
{
    int change = fps_encoding_code(&site->schema->encoding, 0).exponent -
                 fps_encoding_code(&shared->encoding, 0).exponent;
    *site->bound = ldexp(*site->bound, change);
    *site->norm = ldexp(*site->norm, 2 * change);
}

static void recode_sizes(const struct fps_site_sizes *site, const fps_input_stats *own,
                         const fps_input_stats *combined, const fps_tabular_schema *shared)
{
    if (own->pixel_bound > 0 && !fps_schema_has_columns(shared))
        recode_pixels(site, shared);
    double largest = 0;
    size_t next = 0;
    FPS_EACH (feature, combined->features) {
        struct fps_feature_stats stats = {feature->feature, .count = own->records};
        while (next < own->features.count && own->features.at[next].feature == feature->feature)
            stats = own->features.at[next++];
        largest = fmax(largest, recode_feature(site, shared, &stats));
    }
    *site->bound = fmin(fmax(*site->bound, 2 * largest), 0x1p128);
    *site->norm = fmin(fmax(*site->norm, 0), 0x1p290);
    *site->label_mean += site->schema->encoding.label_offset - shared->encoding.label_offset;
}

void fps_sites_choose_encoding(fps_tabular_schema *shared, const struct fps_site_sizes *sites,
                               size_t count, const fps_job *job, struct fps_encoding_policy policy)
{
    g_autofree fps_input_stats *stats = g_new0(fps_input_stats, count);
    for (size_t i = 0; i < count; i++)
        fps_site_stats_read(&stats[i], shared, sites[i].profile);
    g_auto(fps_input_stats) combined = {0};
    fps_site_stats_combine(stats, count, shared, &job->aggregate, &combined);
    fps_schema_set_encoding(shared, fps_choose_encoding(&combined, shared, policy));
    for (size_t i = 0; i < count; i++) {
        recode_sizes(&sites[i], &stats[i], &combined, shared);
        fps_input_stats_clear(&stats[i]);
    }
}
