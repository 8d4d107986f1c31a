/* Removes the records of jobs that have keep_input: false from the store: their units, and the
 * cached preparations that name those. Nothing else is touched. */
#pragma once

#include "server/server.h"

/* Does so for each job that has ended, unless it has failed and can resume from a checkpoint. Units
 * that another job needs stay. FPS_CONFLICT while the store is pinned. Quick if nothing is due. */
bool fps_remove_temporary_records(fps_server *server, fps_catalog *catalog, GError **error);
