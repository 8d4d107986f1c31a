/* flexps-worker as a site of a federation. It is then nothing else, and takes part in every job
 * that a submitter has signed and any replica tells it of. */
#pragma once

#include "worker/options.h"

/* As main does: it serves until it is told to stop. */
int fps_site_main(const struct fps_worker_config *config);
