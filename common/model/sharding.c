#include "common/model/sharding.h"

#include "common/model/counts.h"

enum {
    TARGET_SHARDS = 64,
    MIN_SHARD_BYTES = 16 << 10,
    MIN_ROW_BLOCK_BYTES = 64,
};

struct fps_sharding fps_table_sharding(const struct fps_table *table)
{
    /* A shard is pulled in one message, so a shard of counts must fit even when it is dense. */
    uint64_t row_bytes = table->type == FPS_COUNTS ? (table->width + 1) * sizeof(struct fps_count)
                                                   : table->width * fps_cell_bytes(table);
    struct fps_sharding sharding = {.shard_blocks = 1,
                                    .block_cells = FPS_MAX_PAYLOAD_BYTES / fps_cell_bytes(table),
                                    .block_shift = -1};
    if (row_bytes <= FPS_MAX_PAYLOAD_BYTES) {
        for (sharding.block_shift = 0; row_bytes << sharding.block_shift < MIN_ROW_BLOCK_BYTES;)
            sharding.block_shift++;
        uint64_t shard_bytes =
            CLAMP(table->rows * row_bytes / TARGET_SHARDS, MIN_SHARD_BYTES, FPS_MAX_PAYLOAD_BYTES);
        sharding.block_cells = table->width << sharding.block_shift;
        sharding.shard_blocks = MAX(shard_bytes / (row_bytes << sharding.block_shift), 1);
    }
    sharding.shard_cells = sharding.shard_blocks * sharding.block_cells;
    sharding.shards = (fps_table_cells(table) + sharding.shard_cells - 1) / sharding.shard_cells;
    return sharding;
}

static void set_sparse_segment(struct fps_count_iter iter, const struct fps_table *table,
                               const struct fps_sharding *sharding, struct fps_segment *segment)
{
    const char *start = iter.at;
    uint64_t shard_rows = sharding->shard_cells / table->width;
    segment->shard = fps_count_peek(&iter).row / shard_rows;
    segment->first = segment->shard * sharding->shard_cells;
    segment->cells = fps_shard_cells(table, sharding, segment->shard);
    while (iter.at != iter.end && fps_count_peek(&iter).row < (segment->shard + 1) * shard_rows)
        iter.at += fps_count_row_bytes(fps_count_peek(&iter));
    segment->size_bytes = (size_t)(iter.at - start);
}

bool fps_chunk_next_segment(const struct fps_chunk *chunk, const struct fps_table *table,
                            const struct fps_sharding *sharding, struct fps_segment *segment)
{
    size_t size_bytes = 0;
    const char *data = g_bytes_get_data(chunk->data, &size_bytes);
    segment->offset += segment->size_bytes;
    size_t left_bytes = size_bytes - segment->offset;
    if (left_bytes == 0)
        return false;
    if (chunk->encoding == FPS_SPARSE) {
        set_sparse_segment(fps_count_iter(data + segment->offset, left_bytes), table, sharding,
                           segment);
        return true;
    }
    if (!fps_chunk_is_splittable(chunk)) {
        *segment = (struct fps_segment){chunk->first / sharding->shard_cells, chunk->first,
                                        chunk->cells, .size_bytes = size_bytes};
        return true;
    }
    size_t item_bytes = fps_chunk_item_bytes(chunk, table);
    segment->first = chunk->first + segment->offset / item_bytes;
    segment->shard = segment->first / sharding->shard_cells;
    segment->cells =
        MIN(left_bytes / item_bytes, (segment->shard + 1) * sharding->shard_cells - segment->first);
    segment->size_bytes = segment->cells * item_bytes;
    return true;
}

static void split_chunk(const struct fps_chunk *chunk, const struct fps_table *table,
                        size_t servers, struct fps_chunk_batch *per_server)
{
    if (servers == 1) {
        g_bytes_ref(chunk->data);
        *fps_list_add(per_server->chunks) = *chunk;
        return;
    }
    struct fps_sharding sharding = fps_table_sharding(table);
    for (struct fps_segment segment = {0};
         fps_chunk_next_segment(chunk, table, &sharding, &segment);) {
        struct fps_chunk_batch *server_batch =
            &per_server[fps_shard_owner(chunk->table, segment.shard, servers)];
        *fps_list_add(server_batch->chunks) = (struct fps_chunk){
            chunk->table,
            segment.first,
            chunk->encoding,
            g_bytes_new_from_bytes(chunk->data, segment.offset, segment.size_bytes),
            fps_chunk_is_splittable(chunk) ? 0 : segment.cells,
            chunk->slot};
    }
}

void fps_chunk_batch_split(const struct fps_chunk_batch *batch, const struct fps_plan *plan,
                           size_t servers, struct fps_chunk_batch *per_server)
{
    FPS_EACH (chunk, batch->chunks)
        split_chunk(chunk, &plan->tables.at[chunk->table], servers, per_server);
    FPS_EACH (state, batch->states) {
        struct fps_chunk_batch *server_batch = &per_server[fps_state_owner(state->unit, servers)];
        g_bytes_ref(state->data);
        *fps_list_add(server_batch->states) = *state;
    }
}
