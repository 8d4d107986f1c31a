/* Id remap: maps a dictionary's temporary ids to dense numbers, in the ids' canonical order. */
#pragma once

#include "common/input/ids/dictionary.h"

typedef struct fps_id_remap fps_id_remap;

/* Closes `dictionary`, which must outlive the result, and gives the caller its ids in canonical
 * order. Fails past FPS_MAX_IDS. */
fps_id_remap *fps_id_remap_new(fps_dictionary *dictionary, fps_ids **ids, GError **error);
void fps_id_remap_free(fps_id_remap *remap);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_id_remap, fps_id_remap_free)

/* If every id is digits with an optional ".0", drops that ending from `*ids`, which must be those
 * of fps_id_remap_new, and gives 27 and 27.0 one number. */
void fps_id_remap_drop_point_zero(fps_id_remap *remap, fps_ids **ids);

/* Replaces `count` temporary ids, `stride` words apart, with their numbers. Any thread. */
void fps_id_remap_apply(const fps_id_remap *remap, uint32_t *temp_ids, size_t count, size_t stride);
