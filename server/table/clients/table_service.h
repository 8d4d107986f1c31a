/* The service of named tables. It serves tables.* and group.* on the blocking queue. Every
 * function here may be called from any thread, and none waits for a table. */
#pragma once

#include "server/server.h"

typedef struct fps_table_service fps_table_service;

/* Finds the tables in the state folder. Each is loaded when a client first asks for it. */
fps_table_service *fps_table_service_new(fps_server *server);
void fps_table_service_tick(fps_table_service *service);

/* Opens a table as a client would, and sets `losses` if its checkpoint lacked rows. Unlike the
 * other functions, it blocks. */
bool fps_table_service_load(fps_table_service *service, const char *key, char **losses);

/* Whether the caller owns or administers a table by that NAME or OWNER/NAME. If so, the caller of
 * this frees the texts of `table`. */
bool fps_table_service_find_own(fps_table_service *service, const struct fps_principal *caller,
                                const char *reference, struct fps_object *table);

/* What an owner's tables count towards its quota. */
uint64_t fps_table_service_bytes_of(fps_table_service *service, const char *owner);

/* For the metrics: each table's name, its rows and bytes as of its checkpoint, and that one's age.
 */
json_t *fps_table_service_json(fps_table_service *service);

/* Saves and closes every table. Keep ticking until it can stop. */
void fps_table_service_begin_shutdown(fps_table_service *service);
bool fps_table_service_can_stop(fps_table_service *service);

/* Call before the work queues finish: ends all waits, and drops the runs without saving them. */
void fps_table_service_halt(fps_table_service *service);

/* Call after the work queues have finished. */
void fps_table_service_free(fps_table_service *service);
