/* The statistics of a federated site's features: their form in its profile, and their robust
 * combination over all sites. */
#pragma once

#include "apps/learn/tabular/encoding/choose_encoding.h"

/* Rounds each statistic to about three digits of the spread, since they leave the site. */
void fps_site_stats_round(fps_input_stats *stats);

/* Gives a site's own schema the encoding under which it measures its unit. The encoding is not
 * sent, since it follows from the rounded statistics. */
void fps_site_stats_encode(const fps_input_stats *stats, fps_tabular_schema *own);

/* Adds the members `numbers`, `label` and `pixel_bound` to a profile. */
void fps_site_stats_write(const fps_input_stats *stats, const fps_tabular_schema *schema,
                          json_t *profile);

/* Reads them from a profile, which is untrusted, for the features of `schema`. */
bool fps_site_stats_read(fps_input_stats *stats, const fps_tabular_schema *schema, json_t *profile);

/* Combines statistics that were all read for `schema`. Each is first clamped to the range that
 * `faulty` sites cannot leave, and then combined by the job's rule. The result depends only on the
 * sites' statistics and their order. */
void fps_site_stats_combine(const fps_input_stats *sites, size_t count,
                            const fps_tabular_schema *schema, const struct fps_aggregate *aggregate,
                            fps_input_stats *combined);
