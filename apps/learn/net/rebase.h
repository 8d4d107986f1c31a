/* Adapts the model in `init` to the encoding of a new job's input. */
#pragma once

#include "apps/learn/net/raw_weights.h"

/* Changes the layers of `earlier` so that they give the same outputs for the encoded records of
 * `schema` as they gave for raw ones. A feature that `schema` lacks counts as its earlier mean.
 * `rows` maps each row of the job's net to one of the earlier net, or to UINT32_MAX. */
void fps_saved_rebase(fps_saved_net *earlier, const struct fps_net *net,
                      const fps_tabular_schema *schema, const fps_pipeline *pipeline,
                      const uint32_t *rows);
