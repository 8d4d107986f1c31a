/* The `params` of a PageRank job. */
#pragma once

#include "common/base/settings.h"
#include "common/model/plan.h"

struct fps_pagerank_params {
    double damping;
    double tolerance;
    struct fps_optional undirected;
    bool weighted;
    json_t *personalize; /* an object of id to weight, at least one positive; or NULL */
};

extern const struct fps_setting fps_pagerank_settings[];

/* FPS_F32, unless its rounding could keep the residual above the tolerance. */
enum fps_cell_type fps_pagerank_cell_type(const struct fps_pagerank_params *params);

/* Enough to reach the tolerance on any graph if the damping is below 1, and at least 100. */
uint64_t fps_pagerank_default_iterations(const struct fps_pagerank_params *params);
