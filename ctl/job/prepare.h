/* Preparation: reads a job's input into the units of a plan, or reuses a stored preparation. */
#pragma once

#include "apps/app.h"
#include "ctl/ctl.h"

/* A plan builder that keeps its blobs on the server that `ctl` is connected to. */
fps_plan_builder *fps_remote_plan_builder(fps_ctl *ctl);

/* A plan builder for a dry run, which keeps nothing but its artifacts. */
fps_plan_builder *fps_dry_plan_builder(fps_ctl *ctl, const fps_job *job);

/* Opens the job's files. Clear `data` whether or not this succeeded. */
bool fps_open_data(const fps_ctl *ctl, const fps_job *job, struct fps_data *data, GError **error);

/* Fills a remote plan builder with units, reusing a stored preparation if there is one. Verifying
 * that takes long, so if `trusted` is not NULL, its blobs are only checked to exist and `trusted`
 * gets its digest. Without such reuse, `trusted` is left as it was. */
bool fps_prepare(fps_ctl *ctl, const fps_job *job, const struct fps_data *data,
                 fps_plan_builder *builder, struct fps_digest *trusted, GError **error);

/* Has the server read all of a stored preparation, and drop whatever is damaged. */
bool fps_preparation_verify(fps_ctl *ctl, const struct fps_digest *digest);

bool fps_store_plan(fps_ctl *ctl, const struct fps_plan *plan, struct fps_digest *digest,
                    GError **error);
