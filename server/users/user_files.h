/* Where a server's users come from: the accounts of its host, and in a coordinator's state folder
 * the three token files and the file `users`.
 *
 * That file is an fps_users in msgpack, behind the line "flexps users 1", and then the digest of
 * both. It lacks the accounts, and the tokens that have files of their own. */
#pragma once

#include "proto/rpc/users.h"

#define FPS_USERS_FILE "users"

/* These three may block. The first gives NULL if no account has the uid. */
char *fps_account_name(uint64_t uid);
void fps_user_set_uid(struct fps_user *user, uint64_t uid);

/* Takes from users the uids that now belong to accounts of other names, as on another host or after
 * an account has been deleted. Returns whether there were any. */
bool fps_users_drop_stale_uids(fps_users *users);

/* Makes administrators of root and of this process's account, and a worker of `worker_account`,
 * which may be NULL or not exist. They replace any accounts that `users` had. */
void fps_users_set_accounts(fps_users *users, const char *worker_account);

/* Makes the token files that are missing. The result has no accounts. */
fps_users *fps_user_files_load(const char *state_dir, GError **error);
bool fps_user_files_save(const char *state_dir, const fps_users *users, GError **error);

/* Writes and clears the users' `unsaved_secret`. */
bool fps_user_files_save_tokens(const char *state_dir, fps_users *users, GError **error);

char *fps_user_files_token_path(const char *state_dir, const char *user);

/* The names of the files that do not hold what `users` has. */
GStrv fps_user_files_compare(const char *state_dir, const fps_users *users);
