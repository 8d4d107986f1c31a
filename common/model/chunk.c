#include "common/model/chunk.h"

#include "common/model/counts.h"
#include "common/model/sharding.h"

void fps_chunk_batch_clear(struct fps_chunk_batch *batch)
{
    FPS_EACH (chunk, batch->chunks)
        g_bytes_unref(chunk->data);
    FPS_EACH (state, batch->states)
        g_bytes_unref(state->data);
    fps_list_clear(batch->chunks);
    fps_list_clear(batch->states);
}

uint64_t fps_chunk_batch_bytes(const struct fps_chunk_batch *batch)
{
    uint64_t size_bytes = 0;
    FPS_EACH (chunk, batch->chunks)
        size_bytes += g_bytes_get_size(chunk->data);
    FPS_EACH (state, batch->states)
        size_bytes += g_bytes_get_size(state->data);
    return size_bytes;
}

uint64_t fps_chunk_cells(const struct fps_chunk *chunk, const struct fps_table *table)
{
    if (!fps_chunk_is_splittable(chunk))
        return chunk->cells;
    return g_bytes_get_size(chunk->data) / fps_chunk_item_bytes(chunk, table);
}

static bool lies_in_one_shard(const struct fps_chunk *chunk, const struct fps_table *table)
{
    uint64_t shard_cells = fps_table_sharding(table).shard_cells;
    return chunk->cells > 0 && chunk->cells <= shard_cells - chunk->first % shard_cells;
}

bool fps_chunk_check(const struct fps_chunk *chunk, const struct fps_plan *plan, GError **error)
{
    if (chunk->table >= plan->tables.count || chunk->encoding > FPS_QUANTIZED ||
        (chunk->encoding == FPS_SPARSE) != (plan->tables.at[chunk->table].type == FPS_COUNTS))
        return fps_fail(error, FPS_INVALID, "a chunk names an unknown table or encoding");
    const struct fps_table *table = &plan->tables.at[chunk->table];
    uint64_t cells = fps_table_cells(table);
    if (g_bytes_get_size(chunk->data) % fps_chunk_item_bytes(chunk, table) != 0 ||
        chunk->first > cells || fps_chunk_cells(chunk, table) > cells - chunk->first ||
        chunk->slot > table->slots ||
        (chunk->encoding > FPS_SPARSE && !lies_in_one_shard(chunk, table)))
        return fps_fail(error, FPS_INVALID, "a chunk lies outside table \"%s\"", table->name);
    return chunk->encoding != FPS_SPARSE ||
           fps_counts_are_valid(g_bytes_get_data(chunk->data, NULL), g_bytes_get_size(chunk->data),
                                chunk->first / table->width,
                                (chunk->first + chunk->cells) / table->width, table->width) ||
           fps_fail(error, FPS_INVALID, "a chunk of table \"%s\" has malformed rows", table->name);
}

bool fps_state_chunk_check(const struct fps_state_chunk *chunk, const struct fps_plan *plan,
                           GError **error)
{
    if (chunk->size_bytes > FPS_MAX_STATE_BYTES)
        return fps_fail(error, FPS_INVALID, "a unit's state is over 2 GiB; raise \"units\"");
    if (chunk->unit >= plan->units.count || chunk->offset > chunk->size_bytes ||
        g_bytes_get_size(chunk->data) > chunk->size_bytes - chunk->offset)
        return fps_fail(error, FPS_INVALID, "a chunk lies outside the state of its unit");
    return true;
}

bool fps_chunk_batch_check(const struct fps_chunk_batch *batch, const struct fps_plan *plan,
                           GError **error)
{
    FPS_EACH (chunk, batch->chunks)
        if (!fps_chunk_check(chunk, plan, error))
            return false;
    FPS_EACH (state, batch->states)
        if (!fps_state_chunk_check(state, plan, error))
            return false;
    return true;
}

bool fps_state_append(GByteArray **state, const struct fps_state_chunk *chunk, GError **error)
{
    if (chunk->offset == 0) {
        g_clear_pointer(state, g_byte_array_unref);
        *state = g_byte_array_new();
    }
    if (*state == NULL || (*state)->len != chunk->offset)
        return fps_fail(error, FPS_INVALID, "the chunks of a unit's state are out of order");
    g_byte_array_append(*state, g_bytes_get_data(chunk->data, NULL),
                        (guint)g_bytes_get_size(chunk->data));
    return true;
}
