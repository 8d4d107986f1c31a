/* The files that make a state folder that of one cluster: its id, users, tokens, term and format. A
 * backup takes any change that the coordinator has not made for damage. */
#pragma once

#include "proto/wire/backup.h"
#include "server/users/user_registry.h"

typedef struct fps_cluster_identity fps_cluster_identity;

/* Gives the folder an id if it has none. If that fails, as on a full disk, each backup tries anew.
 */
fps_cluster_identity *fps_cluster_identity_new(const char *state_dir, fps_user_registry *users);
void fps_cluster_identity_free(fps_cluster_identity *identity);

/* Sets the snapshot's `cluster` and `restored`, and adds the files that have changed to its
 * `damaged`. */
bool fps_cluster_identity_check(fps_cluster_identity *identity,
                                struct fps_backup_snapshot *snapshot, GError **error);

/* Whether the folder is a backup on which no server has run. */
bool fps_backup_is_folder(const char *state_dir);

/* Call with the folder locked, before anything in it changes. If it is a backup, it becomes an
 * ordinary state folder, which no backup overwrites. Fails if its first pass never ended. */
bool fps_backup_adopt_folder(const char *state_dir, GError **error);
