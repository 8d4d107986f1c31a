/* The archivist serves the calls that add past runs or remove them, on the desk's lane. */
#pragma once

#include "server/server.h"

typedef struct fps_history_service fps_history_service;

fps_history_service *fps_history_service_new(fps_server *server);

/* Once the lanes have finished. */
void fps_history_service_free(fps_history_service *service);
