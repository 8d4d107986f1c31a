/* The way of a job into the queue: checked on the disk lane, written down on the
 * desk lane, and only then acknowledged and handed to control. */
#pragma once

#include "server/server.h"

void fps_admission_route(fps_server *server);

/* Queues again the jobs that an earlier server left unfinished. */
void fps_admission_resume(fps_server *server);
