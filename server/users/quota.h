/* Users' quotas. Bytes are those of a user's blobs in the store, and of the rows of its named
 * tables. Any thread; a call may read the catalog. */
#pragma once

#include "server/server.h"

uint64_t fps_quota_used_bytes(fps_server *server, const char *user);

/* UINT64_MAX for a user without a quota. */
uint64_t fps_quota_free_bytes(fps_server *server, const char *user);

/* These fail with FPS_FULL if `size_bytes` more would not fit. The second also counts them, until
 * fps_blob_owners_release; its user has a quota. */
bool fps_quota_check_bytes(fps_server *server, const char *user, uint64_t size_bytes,
                           GError **error);
bool fps_quota_reserve_upload(fps_server *server, const struct fps_user *user, uint64_t size_bytes,
                              GError **error);

/* Fails with FPS_FULL if the owner may have no further unfinished job. */
bool fps_quota_check_jobs(fps_catalog *catalog, const fps_users *users, const char *owner,
                          GError **error);
