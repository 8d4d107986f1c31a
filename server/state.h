/* The state folder: its locks, and a coordinator's store, catalog and tokens. */
#pragma once

#include "server/server.h"

/* Close it whether or not this succeeded. */
bool fps_state_open(fps_server *server, GError **error);
void fps_state_close(fps_server *server);
