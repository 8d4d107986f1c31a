/* flexps-server as a Byzantine fault tolerant (BFT) replica of a federation. In this mode it has no
 * scheduler, store, catalog or tokens. Each job has a folder under trees/ in the state folder. */
#pragma once

#include "server/options.h"

/* Serves until a signal or a disk failure, and returns the exit status. */
int fps_replica_main(const struct fps_server_config *config);
