/* An outbox: the chunks of one pull or push, on their way to whichever servers have their shards.
 * It does no I/O. A chunk that has not been answered is sent again, under a newer map if need be.
 * Threads may take and finish the chunks of different servers at once. */
#pragma once

#include "proto/wire/tables.h"

struct fps_outbox_queue {
    FPS_LIST(size_t) parts;
    size_t next;
};

/* Set `shardings`, and leave the rest zero. Add to `chunks`, and then route. */
struct fps_outbox {
    const struct fps_shardings *shardings;
    struct fps_chunks chunks;
    FPS_LIST(bool) done; /* for each chunk that has been routed; its index is its `part` */
    FPS_LIST(struct fps_outbox_queue) queues; /* by server */
};

/* Leaves the outbox ready for use. */
void fps_outbox_clear(struct fps_outbox *outbox);

/* Refuses a map that does not name a server for each shard. */
bool fps_shard_map_check(const struct fps_shard_map *map, const struct fps_shardings *shardings,
                         GError **error);

/* Queues every chunk that is not done, and returns whether there is any. */
bool fps_outbox_route(struct fps_outbox *outbox, const struct fps_shard_map *map);

/* Queues only those that were added since, under the same map. */
void fps_outbox_route_new(struct fps_outbox *outbox, const struct fps_shard_map *map);

/* Fills the empty `message` with a server's next chunks, up to about `max_bytes` of them or of the
 * rows that they ask for. They are borrowed, so clear only the list. False if there are none. */
bool fps_outbox_take(struct fps_outbox *outbox, size_t server, size_t max_bytes,
                     struct fps_chunks *message);

/* Marks a chunk as done, and frees its bytes. */
void fps_outbox_finish(struct fps_outbox *outbox, uint64_t part);
