/* Fencing: a coordinator that is shown a higher term stops, and its folder never serves again. See
 * proto/rpc/term.h. */
#pragma once

#include "server/server.h"

/* Reads the server's term. Fails if its state folder has been fenced. */
bool fps_fencing_check(fps_server *server, GError **error);

/* Serves server.term. */
void fps_fencing_route(fps_server *server);
