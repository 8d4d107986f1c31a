/* Job admission: a submitted job is checked on the disk queue, recorded on the catalog queue, and
 * only then acknowledged and handed to the coordinator. */
#pragma once

#include "server/server.h"

void fps_admission_route(fps_server *server);

/* Queues again the jobs that an earlier server left unfinished. */
void fps_admission_resume(fps_server *server);
