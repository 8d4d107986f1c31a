/* The pipeline's executor: runs a unit through the steps, a batch at a time. The result is the
 * same, bit for bit, whatever was cached. */
#pragma once

#include "apps/api/stage_meter.h"
#include "apps/learn/pipeline/cache.h"
#include "apps/learn/pipeline/pipeline.h"

enum {
    FPS_BATCH_RECORDS = 256
};

typedef struct fps_featurizer fps_featurizer;

/* `pipeline` and `meter` must outlive the featurizer. The meter's stages are the nodes; it may be
 * NULL. */
fps_featurizer *fps_featurizer_new(const fps_pipeline *pipeline, unsigned threads,
                                   struct fps_stage_meter *meter);
void fps_featurizer_free(fps_featurizer *featurizer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_featurizer, fps_featurizer_free)

struct fps_featurize_request {
    struct fps_examples input;
    const fps_node *target;
    /* By node, 64-byte aligned. Every node that leads to the target must be fitted. */
    const void *const *cells;
    bool with_held_out; /* if false, the result may lack the held-out records */
    unsigned thread;

    uint64_t unit;
    struct fps_caching caching;   /* zeros for none */
    const atomic_bool *cancelled; /* or NULL */
    double *bytes;                /* if not NULL, each node adds its output size */
};

fps_features *fps_featurize(fps_featurizer *featurizer, const struct fps_featurize_request *request,
                            GError **error);

/* Says, for each node up to `target`, whether it is evaluated one record at a time. */
void fps_choose_by_record(const fps_pipeline *pipeline, const fps_node *target, bool *by_record);

/* Appends the name of one of the last node's features. Thread-safe. */
void fps_featurizer_name(fps_featurizer *featurizer, const void *const *cells,
                         const fps_tabular_schema *schema, uint64_t feature, GString *name);
