/* Opens a plug-in and checks a job against it. This runs its code, so it is for the child only. */
#pragma once

#include "apps/plugin/access.h"
#include "apps/plugin/shm.h"
#include "common/base/error.h"

struct fps_loaded_plugin {
    const struct flexps_plugin *plugin;
    double params[FLEXPS_MOST_PARAMS];
};

/* First confines the process as `access` says. `own_params` is a JSON object. Writes the file's
 * digest and the metrics' names to `shm`. */
bool fps_plugin_load(const char *path, const char *own_params,
                     const struct fps_plugin_access *access, struct fps_plugin_shm *shm,
                     struct fps_loaded_plugin *loaded, GError **error);
