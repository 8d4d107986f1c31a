/* Splits a pull or a push into messages, and keeps a window of them in flight to each server.
 *
 * A range is split at shard boundaries. Keys are taken in batches, each split among the servers.
 * Rows that are contiguous in the caller's memory are sent from there, without a copy. */
#include "proto/library/library.h"

enum {
    WINDOW = 4, /* for each server */
    MAX_IN_FLIGHT = 64,
    BATCH_PARTS = 4, /* at most, so that a batch fits a message even if one server gets it all */
    REPLY_MARGIN_MS = 2000,
};

/* One message. Its rows are the caller's from `offset` on, or those of them at `indices`. */
struct message {
    uint64_t number; /* among the transfer's messages */
    size_t server, offset, count;
    uint32_t *indices;
    float *unsent;
    struct fps_pending_call pending;
};

struct window {
    fps_transfer *transfer;
    struct message messages[MAX_IN_FLIGHT];
    size_t sent, received, size;
    GError *error;

    GMutex lock;
    GCond released;
    unsigned borrowed; /* zero-copy buffers that the transport still holds */
};

static void *allocate(struct window *window, size_t count, size_t item_bytes)
{
    void *memory = window->error == NULL ? g_try_malloc_n(count, item_bytes) : NULL;
    if (memory == NULL && window->error == NULL)
        fps_set_error(&window->error, FPS_FULL, "no memory for %zu bytes", count * item_bytes);
    return memory;
}

static void release_borrowed(void *data)
{
    struct window *window = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&window->lock);
    if (--window->borrowed == 0)
        g_cond_signal(&window->released);
}

/* The message's items from an array of the caller's. NULL after an error. */
static GBytes *items_of(struct window *window, const struct message *message, const void *array,
                        size_t item_bytes)
{
    const char *items = (const char *)array + message->offset * item_bytes;
    size_t size_bytes = message->count * item_bytes;
    if (message->indices == NULL) {
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&window->lock);
        window->borrowed++;
        return g_bytes_new_with_free_func(items, size_bytes, release_borrowed, window);
    }
    char *picked = allocate(window, message->count, item_bytes);
    for (size_t i = 0; picked != NULL && i < message->count; i++)
        fps_copy_row(picked + i * item_bytes, items + message->indices[i] * item_bytes, item_bytes);
    return picked != NULL ? g_bytes_new_take(picked, size_bytes) : NULL;
}

static bool copy_pulled_rows(const fps_transfer *transfer, const struct message *message,
                             GBytes *values, GError **error)
{
    size_t row_bytes = fps_bytes_per_row(&transfer->rows), size_bytes = 0;
    const char *rows = g_bytes_get_data(values, &size_bytes);
    char *out = transfer->pulled + message->offset * row_bytes;
    if (size_bytes != message->count * row_bytes)
        return fps_fail(error, FPS_FAILED, "a server answered with other rows than were asked for");
    if (message->indices == NULL)
        memcpy(out, rows, size_bytes);
    for (size_t i = 0; message->indices != NULL && i < message->count; i++)
        fps_copy_row(out + message->indices[i] * row_bytes, rows + i * row_bytes, row_bytes);
    return true;
}

static void record_reply(fps_transfer *transfer, const struct message *message)
{
    flexps_table *table = transfer->table;
    transfer->done[message->number / 8] |= (uint8_t)(1 << message->number % 8);
    transfer->parts[message->server]++;
    transfer->progressed = true;
    if (transfer->pushed != NULL && !transfer->common.stage) {
        table->unflushed[message->server].sequence = transfer->common.sequence;
        table->unflushed[message->server].parts = transfer->parts[message->server];
    }
    if (message->unsent != NULL)
        memcpy(table->compressor.unsent +
                   (transfer->rows.first + message->offset) * table->spec.width,
               message->unsent, message->count * fps_row_bytes(&table->spec));
}

static void receive_next(struct window *window)
{
    g_assert(window->size > 0);
    struct message *message = &window->messages[window->received++ % window->size];
    struct fps_rows_reply reply = {0};
    GError *error = NULL;
    if (fps_client_receive(&message->pending, &reply, &error) &&
        (window->transfer->pulled == NULL ||
         copy_pulled_rows(window->transfer, message, reply.values, &error)))
        record_reply(window->transfer, message);
    else if (window->error == NULL)
        window->error = g_steal_pointer(&error);
    g_clear_error(&error);
    fps_wire_clear(&fps_rows_reply_schema, &reply);
    g_free(message->indices);
    g_free(message->unsent);
}

static void fill(struct window *window, struct message *message, struct fps_rows_call *call)
{
    const fps_transfer *transfer = window->transfer;
    const flexps_table *table = transfer->table;
    call->count = message->count;
    if (transfer->rows.keys != NULL)
        call->keys = items_of(window, message, transfer->rows.keys, sizeof(uint64_t));
    else
        call->first = transfer->rows.first + message->offset;
    if (transfer->pushed == NULL)
        return;
    call->values = items_of(window, message, transfer->pushed, fps_bytes_per_row(&transfer->rows));
    if (window->error == NULL && !call->assign && table->compressor.method != FLEXPS_EXACT) {
        g_autoptr(GBytes) values = g_steal_pointer(&call->values);
        fps_compress_values(table, g_bytes_get_data(values, NULL), call, &message->unsent,
                            &window->error);
    }
}

/* Takes ownership of `message.indices`. */
static void send_message(struct window *window, struct message message, uint64_t part)
{
    fps_transfer *transfer = window->transfer;
    bool due = message.count > 0 && !(transfer->done[message.number / 8] >> message.number % 8 & 1);
    if (due && window->sent - window->received == window->size)
        receive_next(window);
    struct fps_rows_call call = transfer->common;
    call.part = part;
    if (due && window->error == NULL)
        fill(window, &message, &call);
    if (due && window->error == NULL) {
        transfer->touched[message.server] = true;
        message.pending =
            fps_client_send(transfer->routing->clients[message.server],
                            transfer->pushed != NULL ? FPS_ROWS_PUSH : FPS_ROWS_PULL, &call,
                            fps_reply_timeout_ms(transfer->table, transfer->routing));
        window->messages[window->sent++ % window->size] = message;
        /* After a failure to send, each further message would wait for the connection too. */
        while (message.pending.error != NULL && window->received < window->sent)
            receive_next(window);
    } else {
        g_free(message.indices);
        g_free(message.unsent);
    }
    fps_wire_clear(&fps_rows_call_schema, &call);
}

static void send_range(struct window *window)
{
    const struct flexps_rows *rows = &window->transfer->rows;
    struct fps_partitioner partitioner = window->transfer->routing->partitioner;
    for (size_t offset = 0, part = 0; window->error == NULL && offset < rows->count; part++) {
        uint64_t first = rows->first + offset;
        size_t count = MIN(rows->count - offset,
                           (((first >> partitioner.shift) + 1) << partitioner.shift) - first);
        send_message(window,
                     (struct message){part, fps_partitioner_owner(partitioner, first), offset,
                                      .count = count},
                     part);
        offset += count;
    }
}

static void split_batch(struct window *window, uint64_t batch, size_t offset, size_t count)
{
    struct fps_partitioner partitioner = window->transfer->routing->partitioner;
    const uint64_t *keys = window->transfer->rows.keys + offset;
    g_autofree uint8_t *owners = allocate(window, count, 1);
    size_t counts[FPS_MAX_SERVERS] = {0};
    uint32_t *indices[FPS_MAX_SERVERS] = {0}, *ends[FPS_MAX_SERVERS] = {0};
    for (size_t i = 0; owners != NULL && i < count; i++)
        counts[owners[i] = (uint8_t)fps_partitioner_owner(partitioner, fps_key_at(keys, i))]++;
    for (size_t server = 0; server < partitioner.servers; server++)
        ends[server] = indices[server] = allocate(window, counts[server] + 1, sizeof(uint32_t));
    for (uint32_t i = 0; owners != NULL && window->error == NULL && i < count; i++)
        *ends[owners[i]]++ = i;
    for (size_t server = 0; server < partitioner.servers; server++)
        send_message(window,
                     (struct message){batch * partitioner.servers + server, server, offset,
                                      counts[server], .indices = indices[server]},
                     batch);
}

size_t fps_batch_rows(const struct flexps_spec *spec, uint64_t servers)
{
    return MAX(
        FPS_PART_BYTES * MIN(servers, BATCH_PARTS) / (sizeof(uint64_t) + fps_row_bytes(spec)), 1);
}

static void send_keys(struct window *window, size_t batch_rows)
{
    const fps_transfer *transfer = window->transfer;
    for (size_t offset = 0; window->error == NULL && offset < transfer->rows.count;
         offset += batch_rows) {
        size_t count = MIN(transfer->rows.count - offset, batch_rows), batch = offset / batch_rows;
        if (transfer->routing->partitioner.servers == 1)
            send_message(window, (struct message){batch, 0, offset, .count = count}, batch);
        else
            split_batch(window, batch, offset, count);
    }
}

bool fps_transfer_run(fps_transfer *transfer, GError **error)
{
    struct fps_partitioner partitioner = transfer->routing->partitioner;
    size_t batch_rows = fps_batch_rows(&transfer->table->spec, partitioner.servers);
    size_t max = (transfer->rows.count / batch_rows + 1) * partitioner.servers +
                 (transfer->rows.count >> partitioner.shift) + 2;
    if (transfer->done == NULL && (transfer->done = g_try_malloc0(max / 8 + 1)) == NULL)
        return fps_fail(error, FPS_FULL, "no memory to keep track of %zu messages", max);
    struct window window = {transfer, .size = MIN(WINDOW * partitioner.servers, MAX_IN_FLIGHT)};
    transfer->progressed = false;
    if (transfer->rows.keys != NULL)
        send_keys(&window, batch_rows);
    else
        send_range(&window);
    while (window.received < window.sent)
        receive_next(&window);
    g_mutex_lock(&window.lock);
    while (window.borrowed > 0)
        g_cond_wait(&window.released, &window.lock);
    g_mutex_unlock(&window.lock);
    if (window.error != NULL)
        g_propagate_error(error, window.error);
    return window.error == NULL;
}

void fps_transfer_clear(fps_transfer *transfer)
{
    fps_routing_unref(transfer->routing);
    g_free(transfer->done);
}

/* By then the coordinator will have declared a hung server dead. */
int fps_reply_timeout_ms(const flexps_table *table, const fps_routing *routing)
{
    return MIN(routing->lease_ms + REPLY_MARGIN_MS, table->cluster->retry_timeout_ms);
}
