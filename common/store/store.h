/* The content-addressed store: a folder of immutable blobs, each named by its digest, and of refs
 * from keys to blobs. A blob appears whole or not at all, so any number of threads and processes
 * may share one folder. */
#pragma once

#include "common/base/digest.h"
#include "common/store/atomic_file.h"

typedef struct fps_store fps_store;
typedef struct fps_store_writer fps_store_writer;

/* Creates the folder if need be. Refuses one of a newer format. */
fps_store *fps_store_open(const char *folder, enum fps_durability durability, GError **error);
void fps_store_free(fps_store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_store, fps_store_free)

/* The file `format`, which the first writes if it is missing. */
bool fps_store_check_format(const fps_store *store, GError **error);
bool fps_store_write_format(const fps_store *store, GError **error);

/* Whether the folder was ever opened as FPS_SYNCED, and so is no cache. */
bool fps_store_is_only_copy(const fps_store *store);

bool fps_store_has(const fps_store *store, const struct fps_digest *digest);

/* Reads part of a blob without checking it, and gives the size of the whole. FPS_NOT_FOUND if it is
 * absent. */
GBytes *fps_store_read(const fps_store *store, const struct fps_digest *digest, uint64_t offset,
                       uint64_t max_bytes, uint64_t *size_bytes, GError **error);

/* Checks a blob against its name, and marks it as used. A damaged blob is FPS_NOT_FOUND too. It is
 * set aside, or from a cache removed, so that it can be stored again. */
bool fps_store_check(const fps_store *store, const struct fps_digest *digest, GError **error);

/* These check a blob likewise. The first copies it, so that later damage to the file cannot reach
 * the caller. The second maps it, for blobs of any size that are used at once. */
GBytes *fps_store_load(const fps_store *store, const struct fps_digest *digest, GError **error);
GBytes *fps_store_get(const fps_store *store, const struct fps_digest *digest, GError **error);

bool fps_store_put(const fps_store *store, GBytes *blob, struct fps_digest *digest, GError **error);

/* The same for a blob whose digest is known. */
bool fps_store_put_as(const fps_store *store, GBytes *blob, const struct fps_digest *digest,
                      GError **error);

void fps_store_remove(const fps_store *store, const struct fps_digest *digest);

/* Writes a blob incrementally. One thread at a time; freeing an unfinished writer leaves nothing
 * behind. */
fps_store_writer *fps_store_begin(const fps_store *store, GError **error);
bool fps_store_append(fps_store_writer *writer, const void *data, size_t size_bytes,
                      GError **error);
bool fps_store_finish(fps_store_writer *writer, struct fps_digest *digest, GError **error);
void fps_store_writer_free(fps_store_writer *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_store_writer, fps_store_writer_free)

bool fps_store_set_ref(const fps_store *store, const struct fps_digest *key,
                       const struct fps_digest *digest, GError **error);

/* False if there is no ref named `key`. */
bool fps_store_get_ref(const fps_store *store, const struct fps_digest *key,
                       struct fps_digest *digest);

/* Evicts the least recently used blobs until at most `max_bytes` remain, and returns the bytes that
 * remain. A folder that was ever opened as FPS_SYNCED is left alone, and counts as empty. */
uint64_t fps_store_trim(const fps_store *store, uint64_t max_bytes);

/* Pins blobs against garbage collection. A process that stores blobs which no record names yet
 * holds the lock shared, and garbage collection holds it exclusively. */
typedef struct fps_store_lock fps_store_lock;

enum fps_store_lock_mode {
    FPS_LOCK_SHARED,
    FPS_TRY_LOCK_SHARED, /* this and the next fail with FPS_CONFLICT rather than wait */
    FPS_TRY_LOCK_EXCLUSIVE,
};

fps_store_lock *fps_store_take_lock(const fps_store *store, enum fps_store_lock_mode mode,
                                    GError **error);
void fps_store_unlock(fps_store_lock *lock); /* takes NULL too */

/* The size of a blob, or 0 if it is absent. */
uint64_t fps_store_size(const fps_store *store, const struct fps_digest *digest);

struct fps_store_gc {
    bool (*keeps)(void *self, const struct fps_digest *digest);
    void *self;
    bool dry_run;
    uint64_t freed_bytes, kept_bytes;
};

/* These call `keeps` on every ref's target, or on every blob, and remove what is not kept. */
void fps_store_gc_refs(const fps_store *store, struct fps_store_gc *gc);
bool fps_store_gc_blobs(const fps_store *store, struct fps_store_gc *gc, GError **error);
