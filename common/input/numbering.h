/* The canonical number of each ticket that a dictionary gave out. */
#pragma once

#include "common/input/dictionary.h"

typedef struct fps_numbering fps_numbering;

/* Closes `dictionary`, which must outlive the result, and gives the caller its ids in canonical
 * order. Fails past FPS_MOST_IDS. */
fps_numbering *fps_numbering_new(fps_dictionary *dictionary, fps_ids **ids, GError **error);
void fps_numbering_free(fps_numbering *numbering);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_numbering, fps_numbering_free)

/* Turns `count` tickets, `stride` words apart, into numbers. Any thread. */
void fps_numbering_apply(const fps_numbering *numbering, uint32_t *tickets, size_t count,
                         size_t stride);
