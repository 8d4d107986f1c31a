/* The columns of a named table's rows: their values, and their optimizer's state. */
#include "common/model/optimizer.h"
#include "proto/wire/named_table.h"

size_t fps_slot_count(const struct flexps_spec *spec)
{
    return spec->optimizer != FLEXPS_SUM ? fps_optimizer_slots(spec->optimizer - FLEXPS_SGD, 0) : 0;
}

bool fps_has_step_count(const struct flexps_spec *spec)
{
    return spec->optimizer == FLEXPS_ADAM || spec->optimizer == FLEXPS_FTRL;
}

size_t fps_state_bytes(const struct flexps_spec *spec)
{
    return fps_slot_count(spec) * fps_row_bytes(spec) +
           (fps_has_step_count(spec) ? sizeof(uint32_t) : 0);
}

void fps_shardings_of_spec(struct fps_shardings *shardings, const struct flexps_spec *spec,
                           const char *name)
{
    struct fps_table table = {(char *)name,
                              spec->type == FLEXPS_INT64     ? FPS_I64
                              : spec->type == FLEXPS_FLOAT64 ? FPS_F64
                                                             : FPS_F32,
                              spec->rows,
                              spec->width,
                              .slots = fps_slot_count(spec),
                              .sparse = spec->rows == 0};
    shardings->count = shardings->shards = 0;
    fps_shardings_add(shardings, fps_sharding_of(&table, FPS_CLIENT_SHARD_BYTES));
    shardings->at->has_steps = fps_has_step_count(spec);
}

/* A sparse row has a key, and up to 12 bytes of index. */
size_t fps_row_cost_bytes(const struct fps_sharding *sharding)
{
    return fps_columns_bytes(sharding, 0, fps_sharding_columns(sharding)) +
           (sharding->sparse ? 8 + 12 : 0);
}

/* Except under momentum, the last slot comes from squares. */
bool fps_check_state(const struct flexps_spec *spec, const void *state, size_t count,
                     GError **error)
{
    size_t cells = fps_slot_count(spec) * spec->width, state_bytes = fps_state_bytes(spec);
    size_t signed_cells = spec->optimizer == FLEXPS_MOMENTUM ? cells : cells - spec->width;
    for (size_t row = 0; row < count; row++) {
        for (size_t i = 0; i < cells; i++) {
            float cell;
            memcpy(&cell, (const char *)state + row * state_bytes + i * sizeof cell, sizeof cell);
            if (!isfinite(cell) || (i >= signed_cells && cell < 0))
                return fps_fail(error, FPS_INVALID, "the optimizer's state cannot hold %g", cell);
        }
    }
    return true;
}
