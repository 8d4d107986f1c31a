/* A spool: unordered blocks of records, held in memory up to a budget and spilled to disk beyond
 * it. */
#pragma once

#include "common/input/source/source.h"

typedef struct fps_spool fps_spool;

/* Spills into an unlinked file in `spill_dir` once `memory_bytes` are held, or while the heap's
 * budget has no room (heap_budget.h). */
fps_spool *fps_spool_new(uint64_t memory_bytes, const char *spill_dir);
void fps_spool_free(fps_spool *spool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_spool, fps_spool_free)

/* Takes `block`, even on failure, and gives its index unless `index` is NULL. Any thread. */
bool fps_spool_add(fps_spool *spool, GBytes *block, size_t *index, GError **error);

size_t fps_spool_count(const fps_spool *spool);

/* A block, read back if it was spilled. Any thread. */
GBytes *fps_spool_get(fps_spool *spool, size_t index, GError **error);

/* As fps_spool_get, but the spool forgets the block, which frees its memory for others. */
GBytes *fps_spool_take(fps_spool *spool, size_t index, GError **error);

typedef void fps_spool_edit_fn(const void *context, void *data, size_t size_bytes);

/* Edits every block in place, on up to `threads` threads. Nothing else may use the spool
 * meanwhile, and no block may have been taken. */
bool fps_spool_edit(fps_spool *spool, unsigned threads, fps_spool_edit_fn *edit,
                    const void *context, GError **error);
