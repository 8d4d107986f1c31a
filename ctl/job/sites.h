/* The client's handling of federated sites: --dataset options, dry runs, replay logs and
 * warnings. */
#pragma once

#include "apps/api/site_data.h"
#include "ctl/job/view.h"

/* Refuses --dataset options that are malformed, or that do not suit the job. If `needed`, a
 * federated job must have some, and among them all sites that it names. */
bool fps_sites_check(const fps_ctl *ctl, const fps_job *job, bool needed, GError **error);

/* Profiles the data of each --dataset and merges the schemas, as the sites and the coordinator
 * would. */
bool fps_sites_dry_run(const fps_ctl *ctl, const fps_job *job, struct fps_resources resources,
                       fps_plan_builder *builder, GError **error);

/* If a run chose its sites or their work fractions by measured speed, adds those `choices` to its
 * summary, in the form of a submission's replay log. */
bool fps_sites_add_replay_log(fps_ctl *ctl, fps_job_view *view, GError **error);

/* Warns on stderr of the sites that were excluded, faulty or absent. */
void fps_sites_warn(const json_t *summary);
