/* The state folder: its locks, and a coordinator's store, catalog and users. */
#pragma once

#include "server/server.h"

/* Creates and locks the folder. The caller closes `fd`, which is unchanged if nothing was
 * opened. */
bool fps_state_dir_lock(const struct fps_server_config *config, int *fd, GError **error);

/* Call fps_state_dir_close whether or not this succeeded. */
bool fps_state_dir_open(fps_server *server, GError **error);

/* The users with which the server starts. This also sets its own credentials. */
fps_users *fps_state_dir_users(fps_server *server, GError **error);

void fps_state_dir_close(fps_server *server);
