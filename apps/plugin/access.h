/* What a plug-in may reach. The worker checks this at its start and hands it to each child, where
 * worker/plugin/sandbox.c enforces it. */
#pragma once

enum fps_sandbox_mode {
    FPS_SANDBOX_ON,
    FPS_SANDBOX_OFF,
};

/* All zeros is the sandbox with no further paths. */
struct fps_plugin_access {
    enum fps_sandbox_mode sandbox;
    char **readable, **writable; /* absolute paths of files and folders; either may be NULL */
};
