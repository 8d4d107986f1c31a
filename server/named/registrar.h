/* The registrar finds the keeper of each named table, and serves tables.* and group.* on the errand
 * lane. Every function here may be called from any thread, and none waits for a table. */
#pragma once

#include "server/server.h"

typedef struct fps_registrar fps_registrar;

/* Finds the tables in the state folder. Each is loaded when a client first asks for it. */
fps_registrar *fps_registrar_new(fps_server *server);
void fps_registrar_tick(fps_registrar *registrar);

/* A member of the fleet is `gone`, or asks for its portions to be taken off it. */
void fps_registrar_lose_server(fps_registrar *registrar, uint64_t member, bool gone);

/* Saves every table and puts it away. */
void fps_registrar_wind_down(fps_registrar *registrar);
bool fps_registrar_has_wound_down(fps_registrar *registrar);

/* Before the lanes finish: ends all waits, and lets go of the runs as they are. */
void fps_registrar_halt(fps_registrar *registrar);

/* Once the lanes have finished. */
void fps_registrar_free(fps_registrar *registrar);
