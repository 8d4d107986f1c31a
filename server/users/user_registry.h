/* Changing a coordinator's users and shares. A change is on the disk and in force, on the shard
 * servers too, when its call returns. Calls block, so they belong on the blocking queue. */
#pragma once

#include "server/server.h"

typedef struct fps_user_registry fps_user_registry;

/* Ordinary users over ipc are registered under their accounts' names when they first call. */
fps_user_registry *fps_user_registry_new(fps_server *server);
void fps_user_registry_free(fps_user_registry *registry);

/* Now and then takes back the uids that have passed to other accounts. It does not block. */
void fps_user_registry_tick(fps_user_registry *registry);

/* Changes a copy of the users, which is dropped if this fails. */
typedef bool fps_users_edit_fn(void *self, fps_users *users, GError **error);

/* `request` is the call that has asked for the change and awaits its reply, or NULL. */
bool fps_user_registry_change(fps_user_registry *registry, fps_users_edit_fn *edit, void *self,
                              const fps_request *request, GError **error);

/* Removes the shares of a table, or of the jobs whose ids are in an array. These write nothing if
 * there are none. */
bool fps_user_registry_unshare_table(fps_user_registry *registry, struct fps_object table,
                                     GError **error);
void fps_user_registry_unshare_jobs(fps_user_registry *registry, const json_t *ids);

/* As fps_user_files_compare. */
GStrv fps_user_registry_damaged_files(fps_user_registry *registry);

/* Writes the file `users` anew. */
bool fps_user_registry_rewrite(fps_user_registry *registry, GError **error);

/* The key of admin.token. Any thread. */
struct fps_token fps_admin_token(const fps_server *server);
