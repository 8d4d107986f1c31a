/* flexps-server as a replica of a federation. It is then nothing else: it has no scheduler, store,
 * catalog or tokens. Each job has a folder of its own under trees/ in the state folder. */
#pragma once

#include "server/options.h"

/* As main does: it serves until it is told to stop, or its disk fails. */
int fps_replica_main(const struct fps_server_config *config);
