/* The main loop of flexps-worker as a site of a federation. It then serves no coordinator, and
 * takes part in every job that a submitter has signed and any replica lists. */
#pragma once

#include "worker/options.h"

/* Serves until the process is told to stop. Returns an exit status. */
int fps_site_main(const struct fps_worker_config *config);
