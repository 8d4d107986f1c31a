/* The optimizer's state of a named table's rows, as it travels and as files hold it. */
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

struct flexps_spec fps_state_shape(const struct flexps_spec *spec)
{
    return (struct flexps_spec){fps_state_bytes(spec) / fps_value_bytes(FPS_STATE_TYPE), spec->rows,
                                .type = FPS_STATE_TYPE};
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
