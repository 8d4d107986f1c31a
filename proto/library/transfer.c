/* Cuts a pull or a push into messages, and keeps a few under way to each server.
 *
 * A range is cut at the edges of shards. Keys are taken in batches, each dealt out to the servers.
 * Rows that lie side by side in the caller's memory are sent from there, without a copy. */
#include "proto/library/library.h"

enum {
    WINDOW = 4, /* for each server */
    MAX_FLIGHTS = 64,
    BATCH_PARTS = 4, /* at most, so that a batch fits a message even if one server gets it all */
    ANSWER_MARGIN_MS = 2000,
};

/* One message. Its rows are the caller's from `offset` on, or those of them at `places`. */
struct flight {
    uint64_t number; /* among the transfer's */
    size_t server, offset, count;
    uint32_t *places;
    float *unsent;
    struct fps_pending_call pending;
};

struct window {
    fps_transfer *transfer;
    struct flight flights[MAX_FLIGHTS];
    size_t sent, landed, size;
    GError *error;

    GMutex lock;
    GCond returned;
    unsigned loans; /* of the caller's memory, that the transport still holds */
};

static void *allocate(struct window *window, size_t count, size_t item_bytes)
{
    void *memory = window->error == NULL ? g_try_malloc_n(count, item_bytes) : NULL;
    if (memory == NULL && window->error == NULL)
        fps_set_error(&window->error, FPS_FULL, "no memory for %zu bytes", count * item_bytes);
    return memory;
}

static void return_loan(void *data)
{
    struct window *window = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&window->lock);
    if (--window->loans == 0)
        g_cond_signal(&window->returned);
}

/* The flight's items of an array of the caller's. NULL after an error. */
static GBytes *items_of(struct window *window, const struct flight *flight, const void *array,
                        size_t item_bytes)
{
    const char *items = (const char *)array + flight->offset * item_bytes;
    size_t size_bytes = flight->count * item_bytes;
    if (flight->places == NULL) {
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&window->lock);
        window->loans++;
        return g_bytes_new_with_free_func(items, size_bytes, return_loan, window);
    }
    char *picked = allocate(window, flight->count, item_bytes);
    for (size_t i = 0; picked != NULL && i < flight->count; i++)
        fps_copy_row(picked + i * item_bytes, items + flight->places[i] * item_bytes, item_bytes);
    return picked != NULL ? g_bytes_new_take(picked, size_bytes) : NULL;
}

static bool take_rows(const fps_transfer *transfer, const struct flight *flight, GBytes *values,
                      GError **error)
{
    size_t row_bytes = fps_row_bytes(&transfer->table->spec), size_bytes = 0;
    const char *rows = g_bytes_get_data(values, &size_bytes);
    char *out = transfer->pulled + flight->offset * row_bytes;
    if (size_bytes != flight->count * row_bytes)
        return fps_fail(error, FPS_FAILED, "a server answered with other rows than were asked for");
    if (flight->places == NULL)
        memcpy(out, rows, size_bytes);
    for (size_t i = 0; flight->places != NULL && i < flight->count; i++)
        fps_copy_row(out + flight->places[i] * row_bytes, rows + i * row_bytes, row_bytes);
    return true;
}

static void note_answer(fps_transfer *transfer, const struct flight *flight)
{
    flexps_table *table = transfer->table;
    transfer->done[flight->number / 8] |= (uint8_t)(1 << flight->number % 8);
    transfer->parts[flight->server]++;
    transfer->progressed = true;
    if (transfer->pushed != NULL && !transfer->common.stage) {
        table->unflushed[flight->server].sequence = transfer->common.sequence;
        table->unflushed[flight->server].parts = transfer->parts[flight->server];
    }
    if (flight->unsent != NULL)
        memcpy(table->compressor.unsent +
                   (transfer->rows.first + flight->offset) * table->spec.width,
               flight->unsent, flight->count * fps_row_bytes(&table->spec));
}

static void land(struct window *window)
{
    g_assert(window->size > 0);
    struct flight *flight = &window->flights[window->landed++ % window->size];
    struct fps_rows_reply reply = {0};
    GError *error = NULL;
    if (fps_client_receive(&flight->pending, &reply, &error) &&
        (window->transfer->pulled == NULL ||
         take_rows(window->transfer, flight, reply.values, &error)))
        note_answer(window->transfer, flight);
    else if (window->error == NULL)
        window->error = g_steal_pointer(&error);
    g_clear_error(&error);
    fps_wire_clear(&fps_rows_reply_schema, &reply);
    g_free(flight->places);
    g_free(flight->unsent);
}

static void fill(struct window *window, struct flight *flight, struct fps_rows_call *call)
{
    const fps_transfer *transfer = window->transfer;
    const flexps_table *table = transfer->table;
    call->count = flight->count;
    if (transfer->rows.keys != NULL)
        call->keys = items_of(window, flight, transfer->rows.keys, sizeof(uint64_t));
    else
        call->first = transfer->rows.first + flight->offset;
    if (transfer->pushed == NULL)
        return;
    call->values = items_of(window, flight, transfer->pushed, fps_row_bytes(&table->spec));
    if (window->error == NULL && !call->assign && table->compressor.method != FLEXPS_EXACT) {
        g_autoptr(GBytes) values = g_steal_pointer(&call->values);
        fps_compress_values(table, g_bytes_get_data(values, NULL), call, &flight->unsent,
                            &window->error);
    }
}

/* Takes the flight's places. */
static void launch(struct window *window, struct flight flight, uint64_t part)
{
    fps_transfer *transfer = window->transfer;
    bool due = flight.count > 0 && !(transfer->done[flight.number / 8] >> flight.number % 8 & 1);
    if (due && window->sent - window->landed == window->size)
        land(window);
    struct fps_rows_call call = transfer->common;
    call.part = part;
    if (due && window->error == NULL)
        fill(window, &flight, &call);
    if (due && window->error == NULL) {
        transfer->touched[flight.server] = true;
        flight.pending =
            fps_client_send(transfer->routing->clients[flight.server],
                            transfer->pushed != NULL ? FPS_ROWS_PUSH : FPS_ROWS_PULL, &call,
                            fps_reply_timeout_ms(transfer->table, transfer->routing));
        window->flights[window->sent++ % window->size] = flight;
        /* After a failure to send, each further flight would wait for the connection too. */
        while (flight.pending.error != NULL && window->landed < window->sent)
            land(window);
    } else {
        g_free(flight.places);
        g_free(flight.unsent);
    }
    fps_wire_clear(&fps_rows_call_schema, &call);
}

static void send_range(struct window *window)
{
    const struct flexps_rows *rows = &window->transfer->rows;
    struct fps_partitioner spread = window->transfer->routing->partitioner;
    for (size_t offset = 0, part = 0; window->error == NULL && offset < rows->count; part++) {
        uint64_t first = rows->first + offset;
        size_t count =
            MIN(rows->count - offset, (((first >> spread.shift) + 1) << spread.shift) - first);
        launch(window,
               (struct flight){part, fps_partitioner_owner(spread, first), offset, .count = count},
               part);
        offset += count;
    }
}

static void deal(struct window *window, uint64_t batch, size_t offset, size_t count)
{
    struct fps_partitioner spread = window->transfer->routing->partitioner;
    const uint64_t *keys = window->transfer->rows.keys + offset;
    g_autofree uint8_t *owners = allocate(window, count, 1);
    size_t counts[FPS_MAX_SERVERS] = {0};
    uint32_t *places[FPS_MAX_SERVERS] = {0}, *ends[FPS_MAX_SERVERS] = {0};
    for (size_t i = 0; owners != NULL && i < count; i++)
        counts[owners[i] = (uint8_t)fps_partitioner_owner(spread, fps_key_at(keys, i))]++;
    for (size_t server = 0; server < spread.servers; server++)
        ends[server] = places[server] = allocate(window, counts[server] + 1, sizeof(uint32_t));
    for (uint32_t i = 0; owners != NULL && window->error == NULL && i < count; i++)
        *ends[owners[i]]++ = i;
    for (size_t server = 0; server < spread.servers; server++)
        launch(window,
               (struct flight){batch * spread.servers + server, server, offset, counts[server],
                               .places = places[server]},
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
            launch(window, (struct flight){batch, 0, offset, .count = count}, batch);
        else
            deal(window, batch, offset, count);
    }
}

bool fps_transfer_run(fps_transfer *transfer, GError **error)
{
    struct fps_partitioner spread = transfer->routing->partitioner;
    size_t batch_rows = fps_batch_rows(&transfer->table->spec, spread.servers);
    size_t max = (transfer->rows.count / batch_rows + 1) * spread.servers +
                 (transfer->rows.count >> spread.shift) + 2;
    if (transfer->done == NULL && (transfer->done = g_try_malloc0(max / 8 + 1)) == NULL)
        return fps_fail(error, FPS_FULL, "no memory to keep track of %zu messages", max);
    struct window window = {transfer, .size = MIN(WINDOW * spread.servers, MAX_FLIGHTS)};
    transfer->progressed = false;
    if (transfer->rows.keys != NULL)
        send_keys(&window, batch_rows);
    else
        send_range(&window);
    while (window.landed < window.sent)
        land(&window);
    g_mutex_lock(&window.lock);
    while (window.loans > 0)
        g_cond_wait(&window.returned, &window.lock);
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

/* By then the coordinator will have given up a server that has hung. */
int fps_reply_timeout_ms(const flexps_table *table, const fps_routing *routing)
{
    return MIN(routing->lease_ms + ANSWER_MARGIN_MS, table->cluster->retry_timeout_ms);
}
