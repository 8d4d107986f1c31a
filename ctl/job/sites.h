/* Federated jobs, as flexpsctl sees them. */
#pragma once

#include "apps/api/site_data.h"
#include "ctl/job/view.h"

/* Refuses --dataset options that are malformed, or that do not suit the job. If `needed`, a
 * federated job must have some, and among them all sites that it names. */
bool fps_sites_check(const fps_ctl *ctl, const fps_job *job, bool needed, GError **error);

/* Does with the data of those options what the sites and the coordinator would. */
bool fps_sites_dry_run(const fps_ctl *ctl, const fps_job *job, struct fps_resources resources,
                       fps_plan_builder *builder, GError **error);

/* If a run chose sites or their efforts by measured speed, adds those `choices` to its summary, in
 * the form of a submission's script. */
bool fps_sites_add_replay_log(fps_ctl *ctl, fps_job_view *view, GError **error);

/* Names on stderr the sites that a job went without. */
void fps_sites_warn(const json_t *summary);
