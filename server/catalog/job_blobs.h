/* What a job needs of the state folder: its blobs, and its checkpoints. */
#pragma once

#include "common/store/store.h"
#include "server/catalog/catalog.h"

/* Appends the job's model, its plan, the plan's blobs and the copy of its input, perhaps with
 * repeats. Units that have left the store under keep_input: false are not listed. A plan or a list
 * of input that is missing or malformed is listed itself, and what it named is lost. After a
 * failure, as for a damaged job, the job may need any blob. */
bool fps_job_blobs(const fps_store *store, const fps_catalog_job *job, struct fps_blob_query *blobs,
                   GError **error);

uint64_t fps_job_checkpoint_bytes(const char *state_dir, const fps_catalog_job *job);
void fps_job_erase_checkpoints(const char *state_dir, const fps_catalog_job *job);

/* A set of digests, which owns copies of them. */
GHashTable *fps_digest_set_new(void);

/* Returns whether the digest was new. */
bool fps_digest_set_add(GHashTable *set, const struct fps_digest *digest);
