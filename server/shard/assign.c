#include "server/shard/combine.h"

#include <string.h>

static bool assign(struct fps_shard *shard, G_GNUC_UNUSED const struct fps_table_use *use,
                   G_GNUC_UNUSED GError **error)
{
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

const struct fps_combine_policy fps_combine_assign = {FPS_RAW, assign};
