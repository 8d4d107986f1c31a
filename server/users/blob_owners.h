/* Which blobs are whose. The store keeps one copy of a blob, but for an ordinary user it holds only
 * those that the user has sent and those of the user's jobs. A digest therefore gives no access,
 * and nobody learns what another has stored. Any thread; a call may read the catalog.
 *
 * The catalog says what a user's jobs need. STATE/store/partial/owners/USER lists the digests of
 * what the user has stored since the last prune, so that an upload outlives a restart. */
#pragma once

#include "server/server.h"

typedef struct fps_blob_owners fps_blob_owners;

fps_blob_owners *fps_blob_owners_new(fps_server *server);
void fps_blob_owners_free(fps_blob_owners *owners);

/* Records that a blob in the store is a user's. It does nothing for an administrator. */
void fps_blob_owners_add(fps_blob_owners *owners, const char *user,
                         const struct fps_digest *digest);

/* The same for a blob that the server has made for a job, which may have two owners. */
void fps_blob_owners_add_to_job(fps_blob_owners *owners, const struct fps_submission *job,
                                const struct fps_digest *digest);

/* These two are true for an administrator. The second includes the jobs that are shared with the
 * caller. */
bool fps_blob_owners_has(fps_blob_owners *owners, const struct fps_user *user,
                         const struct fps_digest *digest);
bool fps_blob_owners_may_read(fps_blob_owners *owners, const struct fps_principal *caller,
                              const struct fps_digest *digest);

/* The size of a user's blobs, including the uploads that are under way. */
uint64_t fps_blob_owners_bytes(fps_blob_owners *owners, const char *user);

/* Counts an upload, unless that would take the user's blobs past `max_bytes`. */
bool fps_blob_owners_reserve(fps_blob_owners *owners, const char *user, uint64_t size_bytes,
                             uint64_t max_bytes);
void fps_blob_owners_release(fps_blob_owners *owners, const char *user, uint64_t size_bytes);

/* Call after a collection, with the store's lock still held exclusively. After one that
 * `was_prune`, only jobs have blobs. */
void fps_blob_owners_on_collection(fps_blob_owners *owners, bool was_prune);

/* The key under which the store keeps an owner's ref. No other owner can name it. */
struct fps_digest fps_owned_ref_key(const char *owner, const struct fps_digest *key);
