/* Serves server.verify, and runs passes in the background: over everything once in
 * `verify_seconds`, and over new or changed checkpoints every few seconds, while runs still have
 * their rows. Any thread. */
#pragma once

#include "server/server.h"

typedef struct fps_verify_service fps_verify_service;

fps_verify_service *fps_verify_service_new(fps_server *server);
void fps_verify_service_tick(fps_verify_service *service);

/* Call before the work queues finish, and free it after. */
void fps_verify_service_halt(fps_verify_service *service);
void fps_verify_service_free(fps_verify_service *service);

/* {"damage": the sentences on what is known to be damaged, "damaged": how many,
 * "verified_seconds": since the last complete pass, or null} */
json_t *fps_verify_service_json(fps_verify_service *service);
