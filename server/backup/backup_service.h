/* Serves backup.*, on a work queue of its own. */
#pragma once

#include "server/server.h"

typedef struct fps_backup_service fps_backup_service;

fps_backup_service *fps_backup_service_new(fps_server *server);
void fps_backup_service_tick(fps_backup_service *service);

/* Call after the work queues have finished, and before the catalog is closed. */
void fps_backup_service_free(fps_backup_service *service);

/* Seconds since a backup last completed a pass with no damaged file. Negative if none has since the
 * coordinator started. Any thread. */
double fps_backup_service_age_seconds(const fps_backup_service *service);
