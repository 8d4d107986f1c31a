/* The rows of a sparse or lazy table that one task's units read, and no others: for each unit,
 * those that it names, in its order. It does no I/O. Threads may insert different chunks at once.
 */
#pragma once

#include "apps/app.h"
#include "proto/wire/outbox.h"

/* Starts as zeros. */
struct fps_gathered_rows {
    char *rows; /* NULL unless the task has them */
    size_t row_bytes;
    uint64_t *keys; /* of the units so far, until they are requested */
    size_t count, capacity;
    FPS_LIST(size_t) starts;  /* by the unit's index in the task */
    uint32_t *order;          /* where in `rows` each row of the requests belongs */
    size_t first_part;        /* of the requests */
    FPS_LIST(size_t) origins; /* by request: its place in `order` */
};

void fps_gathered_rows_clear(struct fps_gathered_rows *gathered);

/* Adds the keys of the task's next unit. Returns false, and clears `gathered`, if the app cannot
 * name them, or they are much of a dense table. Only the job, the plan, the unit and its input are
 * set in `unit`. */
bool fps_gathered_rows_add(struct fps_gathered_rows *gathered, const struct fps_update *unit,
                           size_t table, const struct fps_sharding *sharding);

/* Adds requests for the rows of those keys to the outbox. */
bool fps_gathered_rows_request(struct fps_gathered_rows *gathered, size_t table,
                               struct fps_outbox *outbox, GError **error);

/* False if the chunk does not answer the request. */
bool fps_gathered_rows_insert(const struct fps_gathered_rows *gathered,
                              const struct fps_chunk *asked, const struct fps_chunk *chunk);
