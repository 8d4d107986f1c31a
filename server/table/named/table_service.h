/* The registrar finds the keeper of each named table, and serves tables.* and group.* on the errand
 * lane. Every function here may be called from any thread, and none waits for a table. */
#pragma once

#include "server/server.h"

typedef struct fps_table_service fps_table_service;

/* Finds the tables in the state folder. Each is loaded when a client first asks for it. */
fps_table_service *fps_table_service_new(fps_server *server);
void fps_table_service_tick(fps_table_service *registrar);

/* A member of the fleet is `gone`, or asks for its portions to be taken off it. */
void fps_table_service_lose_server(fps_table_service *registrar, uint64_t member, bool gone);

/* Saves every table and puts it away. */
void fps_table_service_begin_shutdown(fps_table_service *registrar);
bool fps_table_service_can_stop(fps_table_service *registrar);

/* Before the lanes finish: ends all waits, and lets go of the runs as they are. */
void fps_table_service_halt(fps_table_service *registrar);

/* Once the lanes have finished. */
void fps_table_service_free(fps_table_service *registrar);
