/* The child process in which a plug-in runs. */
#pragma once

#include "apps/plugin/shm.h"

/* Takes turns with the worker, as tray.h describes, until that is gone. Returns an exit status. */
int fps_plugin_serve(const char *path, const char *own_params);
