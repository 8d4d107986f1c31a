/* Retention: prunes in the background by the limits in the server's config, and removes the records
 * of jobs that do not keep their input. Catalog queue only. */
#pragma once

#include "server/server.h"

typedef struct fps_retention fps_retention;

fps_retention *fps_retention_new(fps_server *server);
void fps_retention_tick(fps_retention *retention);

/* Call when a job has ended or was fetched. */
void fps_retention_wake(fps_retention *retention);

/* Removes the records that are still due. Call after the work queues have finished, and when this
 * process holds no pin of the store. */
void fps_retention_free(fps_retention *retention);
