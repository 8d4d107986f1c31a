#include "worker/replica.h"

#include "common/counts.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
    LINE_BYTES = 64,
    HUGE_PAGE_BYTES = 2 << 20,
};

/* Updates read rows at random, and huge pages spare them most misses of the TLB. */
static char *allocate_cells(size_t size_bytes)
{
    size_t alignment = size_bytes >= HUGE_PAGE_BYTES / 2 ? HUGE_PAGE_BYTES : LINE_BYTES;
    size_t rounded = (size_bytes + alignment - 1) / alignment * alignment;
    char *cells = aligned_alloc(alignment, rounded);
    if (cells != NULL && alignment == HUGE_PAGE_BYTES)
        madvise(cells, rounded, MADV_HUGEPAGE);
    return cells;
}

void fps_replica_clear(struct fps_replica *replica)
{
    for (size_t t = 0; t < FPS_MOST_TABLES; t++) {
        free(replica->tables[t].cells);
        if (replica->tables[t].stream != NULL)
            g_string_free(replica->tables[t].stream, TRUE);
    }
}

static bool make_room(struct fps_replica_table *table, const struct fps_table *shape,
                      GError **error)
{
    bool sparse = shape->type == FPS_COUNTS;
    if (sparse)
        table->stream =
            table->stream != NULL ? g_string_truncate(table->stream, 0) : g_string_new(NULL);
    if (table->cells == NULL)
        table->cells = allocate_cells(sparse ? shape->rows * sizeof(struct fps_count_row)
                                             : fps_table_bytes(shape));
    return table->cells != NULL ||
           fps_fail(error, FPS_FAILED, "no memory for a copy of table \"%s\"", shape->name);
}

bool fps_replica_begin(struct fps_replica *replica, const struct fps_task *task, GError **error)
{
    replica->probing = task->probe;
    for (size_t t = 0; t < replica->plan->tables.count; t++) {
        struct fps_replica_table *table = &replica->tables[t];
        const struct fps_table *shape = &replica->plan->tables.at[t];
        bool read = task->step.tables[t].read;
        table->filled = 0;
        if (task->probe) {
            if (read && table->version == 0)
                return fps_fail(error, FPS_FAILED, "there are no rows to replay a probe on");
            table->wanted = table->pulled;
            continue;
        }
        table->pulled = read && table->version != task->versions[t];
        table->wanted = table->pulled ? task->versions[t] : 0;
        if (table->pulled) {
            table->version = 0;
            if (!make_room(table, shape, error))
                return false;
        }
    }
    return true;
}

void fps_replica_missing(const struct fps_replica *replica, struct fps_pull *pull)
{
    for (size_t t = 0; t < replica->plan->tables.count; t++) {
        const struct fps_replica_table *table = &replica->tables[t];
        if (table->wanted != 0)
            *fps_list_add(pull->ranges) = (struct fps_range){
                t, table->filled, fps_table_cells(&replica->plan->tables.at[t]) - table->filled};
    }
}

static void keep_piece(struct fps_replica_table *table, const struct fps_table *shape,
                       const struct fps_piece *piece)
{
    size_t size_bytes = 0;
    const char *data = g_bytes_get_data(piece->data, &size_bytes);
    if (shape->type != FPS_COUNTS)
        memcpy(table->cells + piece->first * fps_cell_bytes(shape), data, size_bytes);
    else if (size_bytes > 0)
        g_string_append_len(table->stream, data, (gssize)size_bytes);
    if (table->filled < fps_table_cells(shape))
        return;
    if (shape->type == FPS_COUNTS)
        fps_counts_index(table->stream->str, table->stream->len, (void *)table->cells, shape->rows);
    table->version = table->wanted;
}

bool fps_replica_absorb(struct fps_replica *replica, const struct fps_piece *piece, GError **error)
{
    if (!fps_piece_check(piece, replica->plan, error))
        return false;
    struct fps_replica_table *table = &replica->tables[piece->table];
    const struct fps_table *shape = &replica->plan->tables.at[piece->table];
    if (table->wanted == 0 || piece->first != table->filled || piece->encoding == FPS_FIXED ||
        fps_piece_cells(piece, shape) == 0)
        return fps_fail(error, FPS_INVALID, "the server sent rows that were not asked for");
    table->filled += fps_piece_cells(piece, shape);
    if (!replica->probing)
        keep_piece(table, shape, piece);
    if (table->filled == fps_table_cells(shape))
        table->wanted = 0;
    return true;
}
