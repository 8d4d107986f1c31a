/* The state folder: its locks, and a coordinator's store, catalog and tokens. */
#pragma once

#include "server/server.h"

/* Leaves `fd` as it was if there is nothing to close. */
bool fps_state_dir_lock(const struct fps_server_config *config, int *fd, GError **error);

/* Close it whether or not this succeeded. */
bool fps_state_dir_open(fps_server *server, GError **error);
void fps_state_dir_close(fps_server *server);
