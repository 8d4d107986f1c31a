#include "common/model/sharding.h"

#include "common/model/counts.h"

enum {
    WANTED_SHARDS = 64,
    SMALLEST_SHARD_BYTES = 16 << 10,
    SMALLEST_GRAIN_BYTES = 64,
};

struct fps_sharding fps_table_sharding(const struct fps_table *table)
{
    /* A shard is pulled in one message, so one of counts must fit with every cell in use. */
    uint64_t row_bytes = table->type == FPS_COUNTS ? (table->width + 1) * sizeof(struct fps_count)
                                                   : table->width * fps_cell_bytes(table);
    struct fps_sharding cut = {.shard_blocks = 1,
                               .block_cells = FPS_MAX_PAYLOAD_BYTES / fps_cell_bytes(table),
                               .block_shift = -1};
    if (row_bytes <= FPS_MAX_PAYLOAD_BYTES) {
        for (cut.block_shift = 0; row_bytes << cut.block_shift < SMALLEST_GRAIN_BYTES;)
            cut.block_shift++;
        uint64_t shard_bytes = CLAMP(table->rows * row_bytes / WANTED_SHARDS, SMALLEST_SHARD_BYTES,
                                     FPS_MAX_PAYLOAD_BYTES);
        cut.block_cells = table->width << cut.block_shift;
        cut.shard_blocks = MAX(shard_bytes / (row_bytes << cut.block_shift), 1);
    }
    cut.shard_cells = cut.shard_blocks * cut.block_cells;
    cut.shards = (fps_table_cells(table) + cut.shard_cells - 1) / cut.shard_cells;
    return cut;
}

static void take_rows(struct fps_count_stream stream, const struct fps_table *table,
                      const struct fps_sharding *cut, struct fps_segment *segment)
{
    const char *start = stream.at;
    uint64_t shard_rows = cut->shard_cells / table->width;
    segment->shard = fps_count_peek(&stream).row / shard_rows;
    segment->first = segment->shard * cut->shard_cells;
    segment->cells = fps_shard_cells(table, cut, segment->shard);
    while (stream.at != stream.end &&
           fps_count_peek(&stream).row < (segment->shard + 1) * shard_rows)
        stream.at += fps_count_row_bytes(fps_count_peek(&stream));
    segment->size_bytes = (size_t)(stream.at - start);
}

bool fps_chunk_next_segment(const struct fps_chunk *chunk, const struct fps_table *table,
                            const struct fps_sharding *cut, struct fps_segment *segment)
{
    size_t size_bytes = 0;
    const char *data = g_bytes_get_data(chunk->data, &size_bytes);
    segment->offset += segment->size_bytes;
    size_t left_bytes = size_bytes - segment->offset;
    if (left_bytes == 0)
        return false;
    if (chunk->encoding == FPS_SPARSE) {
        take_rows(fps_count_stream(data + segment->offset, left_bytes), table, cut, segment);
        return true;
    }
    if (!fps_chunk_is_splittable(chunk)) {
        *segment = (struct fps_segment){chunk->first / cut->shard_cells, chunk->first, chunk->cells,
                                        .size_bytes = size_bytes};
        return true;
    }
    size_t item_bytes = fps_chunk_item_bytes(chunk, table);
    segment->first = chunk->first + segment->offset / item_bytes;
    segment->shard = segment->first / cut->shard_cells;
    segment->cells =
        MIN(left_bytes / item_bytes, (segment->shard + 1) * cut->shard_cells - segment->first);
    segment->size_bytes = segment->cells * item_bytes;
    return true;
}

static void share_piece(const struct fps_chunk *chunk, const struct fps_table *table,
                        size_t servers, struct fps_chunk_batch *shares)
{
    if (servers == 1) {
        g_bytes_ref(chunk->data);
        *fps_list_add(shares->chunks) = *chunk;
        return;
    }
    struct fps_sharding cut = fps_table_sharding(table);
    for (struct fps_segment part = {0}; fps_chunk_next_segment(chunk, table, &cut, &part);) {
        struct fps_chunk_batch *share = &shares[fps_shard_owner(chunk->table, part.shard, servers)];
        *fps_list_add(share->chunks) =
            (struct fps_chunk){chunk->table,
                               part.first,
                               chunk->encoding,
                               g_bytes_new_from_bytes(chunk->data, part.offset, part.size_bytes),
                               fps_chunk_is_splittable(chunk) ? 0 : part.cells,
                               chunk->slot};
    }
}

void fps_chunk_batch_split(const struct fps_chunk_batch *batch, const struct fps_plan *plan,
                           size_t servers, struct fps_chunk_batch *shares)
{
    FPS_EACH (chunk, batch->chunks)
        share_piece(chunk, &plan->tables.at[chunk->table], servers, shares);
    FPS_EACH (state, batch->states) {
        struct fps_chunk_batch *share = &shares[fps_state_owner(state->unit, servers)];
        g_bytes_ref(state->data);
        *fps_list_add(share->states) = *state;
    }
}
