/* Federated learning: opens a site's own data, and merges the sites' profiles into a plan. */
#pragma once

#include "apps/app.h"

/* As fps_job_open_data, but it opens `path` as the input, and no path that the job names. */
bool fps_site_open_data(const fps_job *job, const char *path, struct fps_resources resources,
                        struct fps_data *data, GError **error);

/* An array of struct fps_site_profile, which owns all that its elements point to. */
GArray *fps_site_profiles_new(void);

/* Takes ownership of `description`. */
void fps_site_profiles_add(GArray *profiles, const char *site, GBytes *description);

/* Completes the plan of a federated job from the profiles. Fails, naming the site, if one that the
 * job needs has a mismatch. */
bool fps_site_profiles_merge(GArray *profiles, const fps_job *job, fps_plan_builder *builder,
                             GError **error);

/* Whether a federated job fails, rather than start without this site. */
bool fps_job_needs_site(const fps_job *job, const char *site);
