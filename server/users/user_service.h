/* The methods users.*, which list and change users, and share jobs and tables. */
#pragma once

#include "server/server.h"

void fps_user_service_route(fps_server *server);
void fps_share_service_route(fps_server *server);

/* The user of that name, or for one of its accounts FPS_ADMIN. Fails with FPS_NOT_FOUND. */
struct fps_user *fps_find_named_user(const fps_users *users, const char *name, GError **error);
