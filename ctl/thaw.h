/* Turns kept files back into files, in a scratch folder. */
#pragma once

#include "ctl/keep.h"

typedef struct fps_thaw fps_thaw;

/* The files may have `most_bytes` in all. Fails if the disk has no room for that. */
fps_thaw *fps_thaw_new(fps_scratch *scratch, uint64_t most_bytes, GError **error);
void fps_thaw_free(fps_thaw *thaw);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_thaw, fps_thaw_free)

struct fps_kept_sink fps_thaw_sink(fps_thaw *thaw);

/* Fails unless the scratch folder's disk has this much free. */
bool fps_thaw_check_room(const fps_scratch *scratch, uint64_t size_bytes, GError **error);
