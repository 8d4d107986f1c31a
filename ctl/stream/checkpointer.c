/* The table `speed` has the weights, and then the number of the last row that they have seen.
 * `recent` has the file position in its last row, and is otherwise a ring buffer, with row n at n
 * modulo its size. */
#include "ctl/stream/checkpointer.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "ctl/library_status.h"

#include <math.h>

enum {
    SAVE_MS = 1000
};

struct fps_checkpointer {
    fps_edge *edge;
    flexps *server;
    flexps_table *speed, *recent;
    struct flexps_rows all_speed, all_recent;
    double saved_ready_row, saved_learned_row; /* as saved */
    GThread *thread;
};

static bool open_table(struct fps_checkpointer *checkpointer, const char *name,
                       struct flexps_rows all, flexps_table **table, double **cells, GError **error)
{
    struct flexps_spec spec = {all.width, all.count, .type = all.type};
    *cells = g_malloc_n(all.count * all.width, sizeof(double));
    return fps_library_ok(flexps_create(checkpointer->server, name, &spec, table), error) &&
           fps_library_ok(flexps_pull(*table, &all, *cells, NULL), error);
}

static void restore_speed(fps_edge *edge, const double *cells, size_t count)
{
    if (!(cells[count] > edge->last_learned_row && cells[count] <= edge->last_ready_row))
        return;
    float *weights = g_new(float, count);
    for (size_t i = 0; i < count; i++)
        weights[i] = (float)cells[i];
    g_bytes_unref(edge->model.speed);
    edge->model.speed = g_bytes_new_take(weights, count * sizeof *weights);
    edge->last_learned_row = cells[count];
}

/* The ring holds a range of consecutive rows, which may continue the batch model's training
 * rows. */
static void restore_rows(fps_edge *edge, struct fps_samples ring)
{
    uint64_t newest = 0, count = 0;
    g_assert(ring.count > 0);
    for (size_t r = 0; r < ring.count; r++)
        newest = MAX(newest, (uint64_t)fmin(fmax(fps_samples_at(ring, r)->number, 0), 0x1p53));
    while (count < MIN(ring.count, newest) &&
           fps_samples_at(ring, (newest - count) % ring.count)->number == (double)(newest - count))
        count++;
    fps_sample_buffer *recent = &edge->model.recent;
    bool follows = (double)(newest - count) <= edge->last_ready_row;
    if ((double)newest <= edge->last_ready_row ||
        (!follows && count <= fps_lead_rows(ring.scaling)))
        return;
    recent->rows.count = follows ? recent->rows.count : 0;
    for (uint64_t n = MAX(newest - count, (uint64_t)edge->last_ready_row) + 1; n <= newest; n++)
        fps_sample_buffer_append(recent,
                                 fps_samples_between(ring, n % ring.count, n % ring.count + 1));
    edge->last_ready_row = (double)newest;
    memcpy(&edge->position, fps_samples_at(ring, ring.count), sizeof edge->position);
}

/* One push, so that the file position is never ahead of the rows or behind them. */
static bool save_rows(const struct fps_checkpointer *checkpointer, GBytes *bytes,
                      struct fps_file_position position, GError **error)
{
    struct fps_samples rows = fps_samples_in(&checkpointer->edge->model.scaling, bytes);
    size_t width = checkpointer->all_recent.width, ring = checkpointer->all_recent.count - 1;
    if (rows.count == 0)
        return true;
    g_autofree uint64_t *keys = g_new(uint64_t, rows.count + 1);
    g_autofree double *cells = g_new0(double, (rows.count + 1) * width);
    for (size_t r = 0; r < rows.count; r++)
        keys[r] = (uint64_t)fps_samples_at(rows, r)->number % ring;
    keys[rows.count] = ring;
    memcpy(cells, rows.cells, fps_samples_bytes(rows));
    memcpy(cells + rows.count * width, &position, sizeof position);
    struct flexps_rows some = {keys, 0, rows.count + 1, width, FLEXPS_FLOAT64};
    return fps_library_ok(flexps_assign(checkpointer->recent, &some, cells, NULL), error) &&
           fps_library_ok(flexps_flush(checkpointer->recent, NULL), error);
}

static bool save_speed(const struct fps_checkpointer *checkpointer, GBytes *speed, double learned,
                       GError **error)
{
    size_t count = checkpointer->all_speed.count - 1;
    const float *weights = g_bytes_get_data(speed, NULL);
    g_autofree double *cells = g_new(double, count + 1);
    for (size_t i = 0; i < count; i++)
        cells[i] = weights[i];
    cells[count] = learned;
    return fps_library_ok(flexps_assign(checkpointer->speed, &checkpointer->all_speed, cells, NULL),
                          error) &&
           fps_library_ok(flexps_flush(checkpointer->speed, NULL), error);
}

/* Returns false once the edge is stopping and the last save has been tried. */
static bool save_when_due(struct fps_checkpointer *checkpointer, GError **error)
{
    fps_edge *edge = checkpointer->edge;
    int64_t due_us = g_get_monotonic_time() + SAVE_MS * FPS_US_PER_MS;
    g_mutex_lock(&edge->lock);
    while (!edge->is_stopping && g_cond_wait_until(&edge->changed, &edge->lock, due_us))
        ;
    double ready = edge->last_ready_row, learned = edge->last_learned_row;
    struct fps_file_position position = edge->position;
    bool keep_going = !edge->is_stopping;
    g_autoptr(GBytes) rows = fps_edge_copy_rows(
        edge, MIN((size_t)(ready - checkpointer->saved_ready_row), edge->model.recent.max));
    g_autoptr(GBytes) speed = g_bytes_ref(edge->model.speed);
    g_mutex_unlock(&edge->lock);
    if (save_rows(checkpointer, rows, position, error) &&
        (learned == checkpointer->saved_learned_row ||
         save_speed(checkpointer, speed, learned, error))) {
        checkpointer->saved_ready_row = ready;
        checkpointer->saved_learned_row = learned;
    }
    return keep_going;
}

static void *save_loop(void *data)
{
    for (bool keep_going = true, has_logged_error = false; keep_going;) {
        g_autoptr(GError) error = NULL;
        keep_going = save_when_due(data, &error);
        if (error != NULL && !has_logged_error)
            fps_log("cannot save the stream's state, so a restart would lose it: %s",
                    error->message);
        has_logged_error = error != NULL;
    }
    return NULL;
}

struct fps_checkpointer *fps_checkpointer_start(fps_edge *edge, GError **error)
{
    const struct fps_scaling *scaling = &edge->model.scaling;
    struct fps_checkpointer *checkpointer = g_new(struct fps_checkpointer, 1);
    *checkpointer = (struct fps_checkpointer){
        edge,
        .all_speed = {.count = fps_lstm_weights(scaling->net) + 1, .width = 1, FLEXPS_FLOAT64},
        .all_recent = {
            .count = edge->model.recent.max + 1, fps_sample_row_width(scaling), FLEXPS_FLOAT64}};
    struct flexps_options options = {fps_client_url(edge->local_ctl.caller.client),
                                     .patience_seconds = 2};
    g_autofree double *speed = NULL, *ring = NULL;
    if (!fps_library_ok(flexps_connect(&options, &checkpointer->server), error) ||
        !open_table(checkpointer, "speed", checkpointer->all_speed, &checkpointer->speed, &speed,
                    error) ||
        !open_table(checkpointer, "recent", checkpointer->all_recent, &checkpointer->recent, &ring,
                    error)) {
        fps_checkpointer_finish(checkpointer);
        return NULL;
    }
    restore_rows(edge, (struct fps_samples){scaling, ring, edge->model.recent.max});
    restore_speed(edge, speed, checkpointer->all_speed.count - 1);
    checkpointer->saved_ready_row = edge->last_ready_row;
    checkpointer->saved_learned_row = edge->last_learned_row;
    checkpointer->thread = g_thread_new("checkpointer", save_loop, checkpointer);
    return checkpointer;
}

void fps_checkpointer_finish(struct fps_checkpointer *checkpointer)
{
    g_clear_pointer(&checkpointer->thread, g_thread_join);
    flexps_close(checkpointer->speed);
    flexps_close(checkpointer->recent);
    flexps_disconnect(checkpointer->server);
    g_free(checkpointer);
}
