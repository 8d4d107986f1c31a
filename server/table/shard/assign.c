/* The assign combine policy: pushed cells replace the shard's. */
#include "server/table/shard/combine.h"

#include <string.h>

static bool assign(struct fps_combining *work, G_GNUC_UNUSED GError **error)
{
    struct fps_shard *shard = work->shard;
    if (shard->slices.count == 0)
        return true;
    uint64_t covered = 0;
    FPS_EACH (slice, shard->slices)
        covered += slice->count;
    char *cells = fps_shard_edit(shard, covered == shard->count);
    size_t cell_bytes = fps_cell_bytes(shard->table);
    FPS_EACH (slice, shard->slices)
        memcpy(cells + slice->first * cell_bytes, slice->data, slice->count * cell_bytes);
    return true;
}

const struct fps_combine_policy fps_combine_assign = {1 << FPS_RAW, assign};
