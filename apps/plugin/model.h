/* The params, table and hooks that the files of the plug-in app share. A parameter's row is its
 * position in canonical id order. */
#pragma once

#include "apps/app.h"

#define FPS_PLUGIN_ROWS_FILE "rows.tsv"

enum {
    /* The only table. With `init`, a row that awaits the plug-in's initializer starts as NaN. */
    FPS_PLUGIN_ROWS = 0
};

struct fps_plugin_params {
    char *name;
    uint64_t width;
    struct fps_optional undirected;
    bool weighted;
    bool stop_early;
    json_t *own; /* an object of the other keys, or NULL */
};

/* Hooks of struct fps_app. */
bool fps_plugin_prepare(const fps_job *job, const struct fps_data *data, fps_plan_builder *builder,
                        GError **error);
bool fps_plugin_start(const fps_job *job, const struct fps_data *data, fps_plan_builder *builder,
                      GError **error);
bool fps_plugin_write(const struct fps_model *model, const char *folder, GString *headline,
                      GError **error);
