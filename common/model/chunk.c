#include "common/model/chunk.h"

#include "common/model/counts.h"
#include "common/model/sharding.h"

void fps_chunk_batch_clear(struct fps_chunk_batch *parcel)
{
    FPS_EACH (piece, parcel->pieces)
        g_bytes_unref(piece->data);
    FPS_EACH (state, parcel->states)
        g_bytes_unref(state->data);
    fps_list_clear(parcel->pieces);
    fps_list_clear(parcel->states);
}

uint64_t fps_chunk_batch_bytes(const struct fps_chunk_batch *parcel)
{
    uint64_t size_bytes = 0;
    FPS_EACH (piece, parcel->pieces)
        size_bytes += g_bytes_get_size(piece->data);
    FPS_EACH (state, parcel->states)
        size_bytes += g_bytes_get_size(state->data);
    return size_bytes;
}

uint64_t fps_chunk_cells(const struct fps_chunk *piece, const struct fps_table *table)
{
    if (!fps_chunk_is_splittable(piece))
        return piece->cells;
    return g_bytes_get_size(piece->data) / fps_chunk_item_bytes(piece, table);
}

static bool lies_in_one_shard(const struct fps_chunk *piece, const struct fps_table *table)
{
    uint64_t shard_cells = fps_table_sharding(table).shard_cells;
    return piece->cells > 0 && piece->cells <= shard_cells - piece->first % shard_cells;
}

bool fps_chunk_check(const struct fps_chunk *piece, const struct fps_plan *plan, GError **error)
{
    if (piece->table >= plan->tables.count || piece->encoding > FPS_LEVELS ||
        (piece->encoding == FPS_SPARSE) != (plan->tables.at[piece->table].type == FPS_COUNTS))
        return fps_fail(error, FPS_INVALID, "a piece names an unknown table or encoding");
    const struct fps_table *table = &plan->tables.at[piece->table];
    uint64_t cells = fps_table_cells(table);
    if (g_bytes_get_size(piece->data) % fps_chunk_item_bytes(piece, table) != 0 ||
        piece->first > cells || fps_chunk_cells(piece, table) > cells - piece->first ||
        piece->slot > table->slots ||
        (piece->encoding > FPS_SPARSE && !lies_in_one_shard(piece, table)))
        return fps_fail(error, FPS_INVALID, "a piece lies outside table \"%s\"", table->name);
    return piece->encoding != FPS_SPARSE ||
           fps_counts_are_valid(g_bytes_get_data(piece->data, NULL), g_bytes_get_size(piece->data),
                                piece->first / table->width,
                                (piece->first + piece->cells) / table->width, table->width) ||
           fps_fail(error, FPS_INVALID, "a piece of table \"%s\" has malformed rows", table->name);
}

bool fps_state_chunk_check(const struct fps_state_chunk *piece, const struct fps_plan *plan,
                           GError **error)
{
    if (piece->size_bytes > FPS_MAX_STATE_BYTES)
        return fps_fail(error, FPS_INVALID, "a unit's state is over 2 GiB; raise \"units\"");
    if (piece->unit >= plan->units.count || piece->offset > piece->size_bytes ||
        g_bytes_get_size(piece->data) > piece->size_bytes - piece->offset)
        return fps_fail(error, FPS_INVALID, "a piece lies outside the state of its unit");
    return true;
}

bool fps_chunk_batch_check(const struct fps_chunk_batch *parcel, const struct fps_plan *plan,
                           GError **error)
{
    FPS_EACH (piece, parcel->pieces)
        if (!fps_chunk_check(piece, plan, error))
            return false;
    FPS_EACH (state, parcel->states)
        if (!fps_state_chunk_check(state, plan, error))
            return false;
    return true;
}

bool fps_state_append(GByteArray **state, const struct fps_state_chunk *piece, GError **error)
{
    if (piece->offset == 0) {
        g_clear_pointer(state, g_byte_array_unref);
        *state = g_byte_array_new();
    }
    if (*state == NULL || (*state)->len != piece->offset)
        return fps_fail(error, FPS_INVALID, "the pieces of a unit's state are out of order");
    g_byte_array_append(*state, g_bytes_get_data(piece->data, NULL),
                        (guint)g_bytes_get_size(piece->data));
    return true;
}
