/* The child process in which a plug-in runs. */
#pragma once

#include "apps/plugin/shm.h"

/* Runs units for the worker, as apps/plugin/shm.h describes, until the worker is gone. `arguments`
 * are those after FPS_CHILD_ARGUMENT. Returns an exit status. */
int fps_plugin_serve(char **arguments);
