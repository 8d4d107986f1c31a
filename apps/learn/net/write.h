/* Writes a learner's output folder: the files of saved.h, and the model's human-readable ones. */
#pragma once

#include "apps/learn/net/raw_weights.h"
#include "apps/learn/pipeline/fitted.h"
#include "apps/lib/npy.h"

enum {
    FPS_FLOAT_DIGITS = 9 /* enough for every float to round-trip */
};

/* A finished job's net, and where it is being written. */
struct fps_trained_net {
    const struct fps_net *net;
    const fps_tabular_schema *schema;
    struct fps_npy_matrix table; /* in the terms of the raw features */
    const fps_row_codes *codes;  /* under which it was trained */
    const fps_fitted *pipeline;  /* or NULL */
    const char *folder;
    unsigned threads;
};

/* Replaces the text in `name` with the feature's name, and returns it. Thread-safe. */
const char *fps_net_feature_name(const struct fps_trained_net *trained, size_t feature,
                                 GString *name);

/* For fps_learner_model.write. Both add the number of zero weights to the headline, and write
 * weights.tsv for a net of one layer. The second also names the loss in the headline. */
bool fps_net_write_weights(const struct fps_trained_net *trained, GString *headline,
                           GError **error);
bool fps_net_write_loss_and_weights(const struct fps_trained_net *trained, GString *headline,
                                    GError **error);

/* For fps_app.write. */
bool fps_learner_write(const struct fps_model *model, const char *folder, GString *headline,
                       GError **error);
