/* Splits a pull or a push into chunks, a batch at a time, and keeps a window of messages in flight
 * to each server. A range of rows is sent from the caller's memory, without a copy. */
#include "proto/library/library.h"

enum {
    RANGE_WINDOW = 4, /* messages for each server */
    KEYS_WINDOW = 8,  /* so that it has work while the next batch is sorted */
    MAX_IN_FLIGHT = 64,
    MESSAGE_BYTES = 1 << 20,
    RANGE_SHARDS = 4, /* in a batch */
    REPLY_MARGIN_MS = 2000,
};

struct message {
    struct fps_chunks chunks; /* borrowed from the outbox */
    struct fps_pending_call pending;
};

struct window {
    fps_transfer *transfer;
    const fps_routing *routing;
    struct message messages[MAX_IN_FLIGHT];
    size_t sent, received, size;
    GError *error;
};

static void release_borrowed(void *data)
{
    fps_transfer *transfer = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&transfer->lock);
    if (--transfer->borrowed == 0)
        g_cond_signal(&transfer->released);
}

static size_t row_bytes_of(const fps_transfer *transfer)
{
    return fps_chunk_row_bytes(&transfer->model, transfer->table->shardings.at);
}

size_t fps_transfer_batch_rows(const fps_transfer *transfer)
{
    return MAX(FPS_MAX_PAYLOAD_BYTES / (sizeof(uint64_t) + row_bytes_of(transfer)), 1);
}

/* A push that awaits a round keeps its chunks, so it needs a copy. */
static GBytes *borrow(fps_transfer *transfer, const char *rows, size_t size_bytes)
{
    if (transfer->head.mode == FPS_AWAIT_ROUND) {
        void *copy = g_try_malloc(size_bytes);
        return copy != NULL ? g_bytes_new_take(memcpy(copy, rows, size_bytes), size_bytes) : NULL;
    }
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&transfer->lock);
    transfer->borrowed++;
    return g_bytes_new_with_free_func(rows, size_bytes, release_borrowed, transfer);
}

/* It ends with a shard, since a shard applies all of a push at once. */
static bool split_range(fps_transfer *transfer, struct fps_chunk *batch, const char *pushed)
{
    const struct fps_sharding *sharding = transfer->table->shardings.at;
    batch->first = transfer->rows.first + transfer->split_rows;
    batch->count = MIN(batch->count,
                       RANGE_SHARDS * sharding->shard_rows - batch->first % sharding->shard_rows);
    g_autoptr(GBytes) data = batch->data =
        pushed != NULL ? borrow(transfer, pushed, batch->count * row_bytes_of(transfer)) : NULL;
    if (pushed != NULL && data == NULL)
        return false;
    fps_chunks_add_range(&transfer->outbox.chunks, sharding, batch);
    return true;
}

static bool split_keys(fps_transfer *transfer, struct fps_chunk *batch, const char *pushed,
                       GBytes **order)
{
    batch->count = MIN(batch->count, fps_transfer_batch_rows(transfer));
    uint32_t *indices = transfer->pulled != NULL ? g_try_new(uint32_t, batch->count) : NULL;
    *order = indices != NULL ? g_bytes_new_take(indices, batch->count * sizeof *indices) : NULL;
    return (transfer->pulled == NULL || indices != NULL) &&
           fps_chunks_add_keys(&transfer->outbox.chunks, transfer->table->shardings.at, batch,
                               transfer->rows.keys + transfer->split_rows, pushed, indices);
}

static bool split_batch(fps_transfer *transfer, GError **error)
{
    struct fps_chunks *chunks = &transfer->outbox.chunks;
    struct fps_chunk batch = transfer->model;
    size_t first = chunks->count, offset = transfer->split_rows, position = 0;
    const char *pushed =
        transfer->pushed != NULL ? transfer->pushed + offset * row_bytes_of(transfer) : NULL;
    g_autoptr(GBytes) order = NULL;
    batch.count = transfer->rows.count - offset;
    if (!(transfer->rows.keys != NULL ? split_keys(transfer, &batch, pushed, &order)
                                      : split_range(transfer, &batch, pushed)))
        return fps_fail(error, FPS_FULL, "no memory for a batch of rows");
    transfer->split_rows += batch.count;
    for (size_t part = first; part < chunks->count; position += chunks->at[part++].count) {
        struct fps_origin *origin = fps_list_add(transfer->origins);
        origin->offset = order != NULL ? offset : offset + position;
        if (order != NULL)
            origin->order = g_bytes_new_from_bytes(order, 4 * position, 4 * chunks->at[part].count);
        chunks->at[part].part = part;
        if (pushed != NULL && !transfer->head.assign &&
            transfer->table->compressor.method != FLEXPS_EXACT)
            fps_compress_chunk(transfer->table, transfer->head.sequence, &chunks->at[part],
                               &origin->unsent);
    }
    return true;
}

static bool copy_pulled_rows(const fps_transfer *transfer, const struct fps_chunk *asked,
                             const struct fps_chunk *chunk, GError **error)
{
    const struct fps_origin *origin = &transfer->origins.at[asked->part];
    size_t row_bytes = row_bytes_of(transfer), count = asked->count;
    const char *rows = fps_data_of(chunk->data);
    const uint32_t *order = fps_data_of(origin->order);
    char *out = transfer->pulled + origin->offset * row_bytes;
    if (fps_size_of(chunk->data) != count * row_bytes)
        return fps_fail(error, FPS_FAILED, "a server answered with other rows than were asked for");
    if (order == NULL)
        memcpy(out, rows, count * row_bytes);
    for (size_t i = 0; order != NULL && i < count; i++)
        fps_copy_row(out + order[i] * row_bytes, rows + i * row_bytes, row_bytes);
    return true;
}

static void finish_chunk(fps_transfer *transfer, const struct fps_chunk *chunk)
{
    flexps_table *table = transfer->table;
    struct fps_origin *origin = &transfer->origins.at[chunk->part];
    if (origin->unsent != NULL)
        memcpy(table->compressor.unsent +
                   fps_chunk_dense_row(chunk, table->shardings.at, 0) * table->spec.width,
               origin->unsent, chunk->count * fps_row_bytes(&table->spec));
    g_clear_pointer(&origin->unsent, g_free);
    g_clear_pointer(&origin->order, g_bytes_unref);
    if (transfer->head.mode == FPS_AWAIT_ROUND)
        transfer->outbox.done.at[chunk->part] = true;
    else
        fps_outbox_finish(&transfer->outbox, chunk->part);
    transfer->progressed = true;
}

static bool take_reply(fps_transfer *transfer, const struct message *message,
                       const struct fps_rows_reply *reply, GError **error)
{
    size_t count = transfer->pulled != NULL ? MIN(reply->chunks.count, message->chunks.count)
                                            : message->chunks.count;
    if (count == 0)
        return fps_fail(error, FPS_FAILED, "a server answered with no rows");
    if (transfer->head.sender != 0 && transfer->head.mode == FPS_APPLY_NOW)
        fps_note_push(transfer->table, reply->round + 1);
    fps_atomic_max(&transfer->table->version, reply->version);
    for (size_t i = 0; i < count; i++) {
        if (transfer->pulled != NULL &&
            !copy_pulled_rows(transfer, &message->chunks.at[i], &reply->chunks.at[i], error))
            return false;
        finish_chunk(transfer, &message->chunks.at[i]);
    }
    return true;
}

static void receive_next(struct window *window)
{
    struct message *message = &window->messages[window->received++ % MAX_IN_FLIGHT];
    struct fps_rows_reply reply = {0};
    g_autoptr(GError) error = NULL;
    if (!(fps_client_receive(&message->pending, &reply, &error) &&
          take_reply(window->transfer, message, &reply, &error)) &&
        window->error == NULL)
        window->error = g_steal_pointer(&error);
    fps_chunks_clear(&reply.chunks);
    fps_list_clear(message->chunks);
}

/* False if the server has nothing to get. */
static bool send_next(struct window *window, size_t server)
{
    fps_transfer *transfer = window->transfer;
    struct fps_chunks chunks = {0};
    if (window->error != NULL ||
        !fps_outbox_take(&transfer->outbox, server,
                         transfer->is_one_message ? FPS_MAX_MESSAGE_BYTES : MESSAGE_BYTES, &chunks))
        return false;
    if (window->sent - window->received == window->size)
        receive_next(window);
    uint64_t run = window->routing->run;
    struct fps_pull pull = {run, .chunks = chunks};
    struct fps_push push = {run, .chunks = chunks, transfer->head, transfer->pulled != NULL};
    bool is_push = transfer->head.sender != 0;
    struct message *message = &window->messages[window->sent++ % MAX_IN_FLIGHT];
    *message = (struct message){
        chunks,
        fps_client_send(window->routing->clients[server], is_push ? FPS_TABLE_PUSH : FPS_TABLE_PULL,
                        is_push ? (void *)&push : &pull,
                        fps_reply_timeout_ms(transfer->table, window->routing))};
    transfer->touched[server] = true;
    /* After a failure to send, each further message would wait for the connection too. */
    while (message->pending.error != NULL && window->received < window->sent)
        receive_next(window);
    return true;
}

bool fps_transfer_run(fps_transfer *transfer, const fps_routing *routing, GError **error)
{
    size_t servers = routing->map.servers.count;
    struct window window = {
        transfer, routing,
        .size = MIN((transfer->rows.keys != NULL ? KEYS_WINDOW : RANGE_WINDOW) * servers,
                    MAX_IN_FLIGHT)};
    transfer->outbox.shardings = &transfer->table->shardings;
    transfer->progressed = false;
    while (window.error == NULL && (fps_outbox_route(&transfer->outbox, &routing->map) ||
                                    transfer->split_rows < transfer->rows.count)) {
        for (bool sent = true;
             window.error == NULL && (sent || transfer->split_rows < transfer->rows.count);) {
            if (!sent && split_batch(transfer, &window.error))
                fps_outbox_route_new(&transfer->outbox, &routing->map);
            sent = false;
            for (size_t server = 0; server < servers; server++)
                sent |= send_next(&window, server);
        }
        while (window.received < window.sent)
            receive_next(&window);
    }
    if (window.error != NULL)
        g_propagate_error(error, window.error);
    return window.error == NULL;
}

void fps_transfer_clear(fps_transfer *transfer)
{
    fps_outbox_clear(&transfer->outbox);
    FPS_EACH (origin, transfer->origins) {
        g_bytes_unref(origin->order);
        g_free(origin->unsent);
    }
    fps_list_clear(transfer->origins);
    transfer->split_rows = 0;
    g_mutex_lock(&transfer->lock);
    while (transfer->borrowed > 0)
        g_cond_wait(&transfer->released, &transfer->lock);
    g_mutex_unlock(&transfer->lock);
}

/* By then the coordinator will have declared a hung server dead. */
int fps_reply_timeout_ms(const flexps_table *table, const fps_routing *routing)
{
    return MIN(routing->lease_ms + REPLY_MARGIN_MS, table->cluster->retry_timeout_ms);
}

bool fps_pull_rows(flexps_table *table, const struct flexps_rows *rows, void *values,
                   bool has_send_lock, GError **error)
{
    g_auto(fps_transfer) transfer = {table, *rows, .pulled = values};
    fps_recovery recovery = {.has_send_lock = has_send_lock};
    for (;;) {
        g_autoptr(fps_routing) routing = fps_table_routing(table);
        if (fps_transfer_run(&transfer, routing, error))
            return true;
        recovery.until_us = transfer.progressed ? 0 : recovery.until_us;
        if (!fps_recover(table, routing, &recovery, error))
            return false;
    }
}
