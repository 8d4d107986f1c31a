/* The child process in which a plug-in runs. */
#pragma once

#include "apps/plugin/shm.h"

/* Runs units for the worker, as apps/plugin/shm.h describes, until the worker is gone. Returns an
 * exit status. */
int fps_plugin_serve(const char *path, const char *own_params);
