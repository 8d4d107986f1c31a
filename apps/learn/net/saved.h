/* The format of a saved model, in a job's output folder:
 *
 *     model.json    version, app, loss, intercept, the widths of the hidden layers, and
 *                   optionally the number of clusters and of the pipeline's features
 *     schema.json   the features and classes
 *     weights.npy   one layer: a row for each feature, and then the intercept
 *     layerN.npy    several, from 1: a row for each input, and then the biases
 *
 * Weights are in the terms of the raw features; see raw_weights.h.
 *
 * A job with `init` stores the same files as artifacts, and makes its initial rows from them. */
#pragma once

#include "apps/api/plan_builder.h"
#include "apps/learn/net/net.h"
#include "apps/learn/tabular/schema/schema.h"
#include "apps/lib/npy.h"

#include <math.h>

enum fps_saved_file {
    FPS_SAVED_MODEL,
    FPS_SAVED_SCHEMA,
    FPS_SAVED_LAYERS, /* the first of them */
    FPS_SAVED_FILES = FPS_SAVED_LAYERS + FPS_MAX_HIDDEN + 1,
};

const char *fps_saved_file_name(const struct fps_net *net, size_t file);

/* The text of model.json. */
char *fps_saved_describe(const fps_job *job, const struct fps_net *net);

/* The loss as model.json names it, such as "logistic". */
const char *fps_saved_loss_name(const struct fps_net *net);

/* Starts as zeros. Once read, its members are consistent with each other. */
typedef struct fps_saved_net {
    struct fps_net net;
    fps_tabular_schema *schema;
    double pipeline_features; /* 0 without a pipeline; fitted.h describes a pipeline's files */
    struct fps_npy_matrix layers[FPS_MAX_HIDDEN + 1];
    GBytes *files[FPS_SAVED_FILES];
} fps_saved_net;

void fps_saved_clear(fps_saved_net *saved);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_saved_net, fps_saved_clear)

/* Errors name the file. */
bool fps_saved_read(fps_saved_net *saved, const char *folder, GError **error);

bool fps_saved_attach(const fps_saved_net *saved, fps_plan_builder *builder, GError **error);

/* Reads the artifacts that fps_saved_attach added, which are untrusted. `folder` is for
 * messages. */
bool fps_saved_read_attached(fps_saved_net *saved, fps_plan_builder *builder, const char *folder,
                             GError **error);

/* Parses the builder's schema artifact, and fails unless it matches `net`. */
fps_tabular_schema *fps_net_schema(const fps_job *job, const struct fps_net *net,
                                   fps_plan_builder *builder, GError **error);

/* Sets a cell of a table of FPS_F32 or FPS_F64, unless the value is too large for it. */
static inline bool fps_cell_set_checked(void *cells, uint64_t type, size_t cell, double value)
{
    if (!(fabs(value) <= (type == FPS_F64 ? G_MAXDOUBLE : G_MAXFLOAT)))
        return false;
    if (type == FPS_F64)
        ((double *)cells)[cell] = value;
    else
        ((float *)cells)[cell] = (float)value;
    return true;
}
