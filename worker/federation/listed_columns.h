/* Opens a dataset whose operator has listed the columns that jobs may use. */
#pragma once

#include "apps/app.h"
#include "worker/federation/datasets.h"

/* As fps_site_open_data, but the input is a copy with the listed columns alone. A job that asks for
 * more is refused with FPS_CONFLICT, in words that do not depend on the other columns. */
bool fps_listed_columns_open(const fps_job *job, const struct fps_dataset *dataset,
                             struct fps_resources resources, struct fps_data *data, GError **error);
