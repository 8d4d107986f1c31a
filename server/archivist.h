/* The archivist serves the calls that add past runs or remove them, on the desk's lane. */
#pragma once

#include "server/server.h"

typedef struct fps_archivist fps_archivist;

fps_archivist *fps_archivist_new(fps_server *server);

/* Once the lanes have finished. */
void fps_archivist_free(fps_archivist *archivist);
