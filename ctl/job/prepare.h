/* From a job's input to its plan. */
#pragma once

#include "apps/app.h"
#include "ctl/ctl.h"

/* A draft whose blobs are those of the server that `ctl` is connected to. */
fps_plan_builder *fps_remote_plan_builder(fps_ctl *ctl);

/* A draft that keeps nothing but its attachments. */
fps_plan_builder *fps_dry_plan_builder(fps_ctl *ctl, const fps_job *job);

/* Opens the job's files. Clear `data` whether or not this succeeded. */
bool fps_open_data(const fps_ctl *ctl, const fps_job *job, struct fps_data *data, GError **error);

/* Fills a remote draft with units, from the store if it holds that preparation already. Reading
 * all of one takes long, so with `trusted` it is only seen to be complete, and its digest goes
 * there. Otherwise `trusted` is left as it was. */
bool fps_prepare(fps_ctl *ctl, const fps_job *job, const struct fps_data *data,
                 fps_plan_builder *builder, struct fps_digest *trusted, GError **error);

/* Has the server read all of a stored preparation, and drop whatever is damaged. */
bool fps_preparation_verify(fps_ctl *ctl, const struct fps_digest *digest);

bool fps_store_plan(fps_ctl *ctl, const struct fps_plan *plan, struct fps_digest *digest,
                    GError **error);
