/* The canonical number of each ticket that a dictionary gave out. */
#pragma once

#include "common/input/ids/dictionary.h"

typedef struct fps_id_remap fps_id_remap;

/* Closes `dictionary`, which must outlive the result, and gives the caller its ids in canonical
 * order. Fails past FPS_MAX_IDS. */
fps_id_remap *fps_id_remap_new(fps_dictionary *dictionary, fps_ids **ids, GError **error);
void fps_id_remap_free(fps_id_remap *numbering);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_id_remap, fps_id_remap_free)

/* Turns `count` tickets, `stride` words apart, into numbers. Any thread. */
void fps_id_remap_apply(const fps_id_remap *numbering, uint32_t *tickets, size_t count,
                        size_t stride);
