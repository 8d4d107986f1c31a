#include "proto/wire/outbox.h"

enum {
    CHUNK_OVERHEAD_BYTES = 128 /* which also bounds the chunks of one message */
};

static void clear_queues(struct fps_outbox *outbox)
{
    FPS_EACH (queue, outbox->queues)
        fps_list_clear(queue->parts);
    fps_list_clear(outbox->queues);
}

void fps_outbox_clear(struct fps_outbox *outbox)
{
    clear_queues(outbox);
    fps_chunks_clear(&outbox->chunks);
    fps_list_clear(outbox->done);
}

bool fps_shard_map_check(const struct fps_shard_map *map, const struct fps_shardings *shardings,
                         GError **error)
{
    const uint8_t *owners = fps_data_of(map->owners);
    bool fits =
        fps_size_of(map->owners) == shardings->shards && map->servers.count <= FPS_MAX_SERVERS;
    for (uint64_t shard = 0; fits && shard < shardings->shards; shard++)
        fits = owners[shard] < map->servers.count;
    return fits || fps_fail(error, FPS_INVALID, "the coordinator sent a malformed shard map");
}

static void enqueue(struct fps_outbox *outbox, const uint8_t *owners, size_t part)
{
    struct fps_chunk *chunk = &outbox->chunks.at[part];
    size_t server = owners[outbox->shardings->at[chunk->table].first_shard + chunk->shard];
    chunk->part = *fps_list_add(outbox->queues.at[server].parts) = part;
}

void fps_outbox_route_new(struct fps_outbox *outbox, const struct fps_shard_map *map)
{
    const uint8_t *owners = fps_data_of(map->owners);
    while (outbox->done.count < outbox->chunks.count) {
        enqueue(outbox, owners, outbox->done.count);
        (void)fps_list_add(outbox->done);
    }
}

bool fps_outbox_route(struct fps_outbox *outbox, const struct fps_shard_map *map)
{
    const uint8_t *owners = fps_data_of(map->owners);
    clear_queues(outbox);
    fps_list_reset(outbox->queues, map->servers.count);
    for (size_t part = 0; part < outbox->done.count; part++)
        if (!outbox->done.at[part])
            enqueue(outbox, owners, part);
    fps_outbox_route_new(outbox, map);
    FPS_EACH (queue, outbox->queues)
        if (queue->parts.count > 0)
            return true;
    return false;
}

/* The size of a blob is not known, and a reply stops when it is full. */
static size_t cost_bytes(const struct fps_chunk *chunk, const struct fps_sharding *sharding)
{
    bool asks =
        chunk->data == NULL && chunk->encoding == FPS_RAW && !fps_sharding_has_blobs(sharding);
    size_t rows_bytes = asks ? chunk->count * fps_chunk_row_bytes(chunk, sharding) : 0;
    return CHUNK_OVERHEAD_BYTES + fps_chunk_bytes(chunk) + fps_size_of(chunk->mask) +
           (chunk->mask == NULL && chunk->since == 0 ? rows_bytes : 0);
}

bool fps_outbox_take(struct fps_outbox *outbox, size_t server, size_t max_bytes,
                     struct fps_chunks *message)
{
    struct fps_outbox_queue *queue = &outbox->queues.at[server];
    for (size_t size_bytes = 0; queue->next < queue->parts.count; queue->next++) {
        const struct fps_chunk *chunk = &outbox->chunks.at[queue->parts.at[queue->next]];
        size_bytes += cost_bytes(chunk, &outbox->shardings->at[chunk->table]);
        if (size_bytes > max_bytes && message->count > 0)
            break;
        *fps_list_add(*message) = *chunk;
    }
    return message->count > 0;
}

void fps_outbox_finish(struct fps_outbox *outbox, uint64_t part)
{
    outbox->done.at[part] = true;
    fps_chunk_clear(&outbox->chunks.at[part]);
}
