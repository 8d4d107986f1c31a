#include "common/model/sharding.h"

#include "common/model/counts.h"

enum {
    TARGET_SHARDS = 64,
    MIN_SHARD_BYTES = 16 << 10,
    MIN_ROW_BLOCK_BYTES = 64,
};

static void split_rows(struct fps_sharding *sharding, size_t max_shard_bytes)
{
    /* A shard is pulled in one message, so a shard of counts must fit even when it is dense. */
    uint64_t row_bytes = sharding->type == FPS_COUNTS
                             ? (sharding->width + 1) * sizeof(struct fps_count)
                             : fps_sharding_row_bytes(sharding);
    if (row_bytes > max_shard_bytes) {
        sharding->rows *= sharding->width;
        sharding->width = 1;
        sharding->shard_rows = max_shard_bytes / fps_sharding_row_bytes(sharding);
        return;
    }
    for (sharding->block_shift = 0; row_bytes << sharding->block_shift < MIN_ROW_BLOCK_BYTES;)
        sharding->block_shift++;
    uint64_t shard_bytes =
        CLAMP(sharding->rows * row_bytes / TARGET_SHARDS, MIN_SHARD_BYTES, max_shard_bytes);
    sharding->shard_rows = MAX(shard_bytes / (row_bytes << sharding->block_shift), 1)
                           << sharding->block_shift;
}

struct fps_sharding fps_sharding_of(const struct fps_table *table, size_t max_shard_bytes)
{
    struct fps_sharding sharding = {table->name,
                                    table->type,
                                    table->sparse,
                                    .has_steps = table->lazy,
                                    .interleaved = table->sparse || table->lazy,
                                    .width = table->width,
                                    .slots = table->slots,
                                    .shards = 1 << FPS_SPARSE_SHARD_BITS,
                                    .block_shift = -1};
    if (table->sparse)
        return sharding;
    sharding.rows = table->rows;
    split_rows(&sharding, max_shard_bytes);
    sharding.shards = (sharding.rows - 1) / sharding.shard_rows + 1;
    return sharding;
}

void fps_shardings_add(struct fps_shardings *shardings, struct fps_sharding sharding)
{
    sharding.first_shard = shardings->shards;
    shardings->shards += sharding.shards;
    shardings->at[shardings->count++] = sharding;
}

void fps_shardings_of_plan(struct fps_shardings *shardings, const struct fps_plan *plan,
                           bool has_states)
{
    shardings->count = shardings->shards = 0;
    FPS_EACH (table, plan->tables)
        fps_shardings_add(shardings, fps_sharding_of(table, FPS_MAX_PAYLOAD_BYTES));
    if (has_states)
        fps_shardings_add(shardings,
                          (struct fps_sharding){"unit state", FPS_STATES,
                                                .shards = plan->units.count, .block_shift = -1});
}
