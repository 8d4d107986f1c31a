/* The shared memory and the protocol between a worker and a child process that runs a plug-in.
 *
 * The child is the worker's own program, run as
 *
 *     flexps-worker --plugin-child PATH on|off [READABLE]... -- [WRITABLE]...
 *
 * where the last words are a struct fps_plugin_access. It gets the descriptors below, and a pipe as
 * its standard output and error. Only one of the two uses the shared memory at a time, and hands it
 * over by sending a byte on FPS_WAKEUP_FD. The child first loads the plug-in, and then updates one
 * unit each time that it is woken. */
#pragma once

#include "apps/plugin/include/flexps-plugin.h"
#include "common/base/digest.h"

#include <stdbool.h>
#include <sys/types.h>

#define FPS_CHILD_ARGUMENT "--plugin-child"
#define FPS_WRITABLE_ARGUMENT "--"
#define FPS_NO_PARAMETER UINT32_MAX

/* The keys under `params` that are the app's, and so cannot be a plug-in's. */
#define FPS_PLUGIN_APP_KEYS "name", "width", "undirected", "weighted", "stop_early"

enum fps_child_descriptor {
    FPS_WAKEUP_FD = 3,
    FPS_TABLE_FD, /* read-only */
    FPS_UNIT_FD,  /* read-only */
    FPS_SHM_FD,
    FPS_PARAMS_FD, /* read-only: the plug-in's own params, as JSON text */
    FPS_CHILD_FDS_END,
};

enum {
    FPS_MAX_NAME_BYTES = 63
};

struct fps_plugin_shm {
    /* From the worker, once. */
    pid_t worker;
    uint64_t seed, rows, width;
    bool resumes; /* the job has `init` */

    /* From the child, once. */
    struct fps_digest file_digest;
    char metric_names[FLEXPS_MOST_METRICS * (FPS_MAX_NAME_BYTES + 1)];

    /* From the worker, with each unit. 0 asks for the initial rows. */
    uint64_t iteration;

    /* From the child. These three say what went wrong, even if it has died. */
    volatile uint32_t parameter; /* the one being updated, counted from the unit's first */
    volatile bool wrote_input;
    char failure[1024]; /* empty after a success */

    double cpu_seconds;
    double changed_rows;
    double metrics[FLEXPS_MOST_METRICS];
    double cells[]; /* the unit's new rows */
};
