/* A fitted pipeline, and its format in an output folder:
 *
 *     pipeline.json  version, the input's kind, the steps, and the metadata that gives their sizes
 *                    and the version of the rule that splits text
 *     pipeline.bin   the cells of each step that has any, in order and little-endian */
#pragma once

#include "apps/app.h"
#include "apps/learn/pipeline/featurizer.h"

#define FPS_PIPELINE_FILES "pipeline.json", "pipeline.bin"

typedef struct fps_fitted {
    fps_pipeline *pipeline;
    void *cells[FPS_MAX_NODES];
    fps_featurizer *featurizer;
    json_t *description;
} fps_fitted;

/* The job must have a pipeline. */
fps_fitted *fps_fitted_of_model(const struct fps_model *model, GError **error);
bool fps_fitted_write(const fps_fitted *fitted, const char *folder, GError **error);

/* Validates the files, which may be untrusted. */
fps_fitted *fps_fitted_read(const char *folder, unsigned threads, GError **error);

void fps_fitted_free(fps_fitted *fitted);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_fitted, fps_fitted_free)

/* Refuses a schema that does not match the pipeline's input. */
bool fps_fitted_check_schema(const fps_fitted *fitted, const fps_tabular_schema *schema,
                             GError **error);

fps_features *fps_fitted_apply(const fps_fitted *fitted, const struct fps_examples *records,
                               unsigned thread, GError **error);
void fps_fitted_name(const fps_fitted *fitted, const fps_tabular_schema *schema, uint64_t feature,
                     GString *name);
