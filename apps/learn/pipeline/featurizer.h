/* Runs a unit through a pipeline, a slab at a time. Its result is the same, bit for bit, whatever
 * was cached. */
#pragma once

#include "apps/api/stage_meter.h"
#include "apps/learn/pipeline/cache.h"
#include "apps/learn/pipeline/pipeline.h"

typedef struct fps_featurizer fps_featurizer;

/* The pipeline must outlive it, as must `meter`, whose stages are the nodes. That may be NULL. */
fps_featurizer *fps_featurizer_new(const fps_pipeline *pipeline, unsigned threads,
                                   struct fps_stage_meter *meter);
void fps_featurizer_free(fps_featurizer *featurizer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_featurizer, fps_featurizer_free)

struct fps_featurize_request {
    struct fps_examples input;
    const fps_node *target;
    const void *const
        *cells;         /* by node, 64-byte aligned; those that lead to the target are final */
    bool with_held_out; /* otherwise the result may have none */
    unsigned thread;

    uint64_t unit;
    struct fps_caching caching;   /* zeros for none */
    const atomic_bool *cancelled; /* or NULL */
    double *bytes;                /* unless NULL, adds by node how much it gave */
};

fps_features *fps_featurize(fps_featurizer *featurizer, const struct fps_featurize_request *job,
                            GError **error);

/* Appends the name of one of the last node's features. Any thread. */
void fps_featurizer_name(fps_featurizer *featurizer, const void *const *cells,
                         const fps_tabular_schema *schema, uint64_t feature, GString *name);
