/* On the coordinator: gives the sites' shared schema its encoding, from their profiles. */
#pragma once

#include "apps/learn/tabular/sites/site_stats.h"

/* What a site reports about its unit, under the encoding of its own schema. */
struct fps_site_sizes {
    const fps_tabular_schema *schema;
    json_t *profile; /* which fps_site_stats_read has accepted */
    double *bound, *norm, *label_mean;
};

/* Sets the encoding of `shared`, and changes each site's sizes to estimates under it. */
void fps_sites_choose_encoding(fps_tabular_schema *shared, const struct fps_site_sizes *sites,
                               size_t count, const fps_job *job, struct fps_encoding_policy policy);
