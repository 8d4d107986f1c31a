#include "server/table/rows.h"

enum {
    PAGE_BYTES = 4096
};

bool fps_rows_init(struct fps_rows *rows, const struct fps_sharding *sharding, uint64_t shard)
{
    size_t columns = fps_sharding_columns(sharding);
    rows->sharding = sharding;
    rows->count = fps_shard_rows(sharding, shard);
    rows->records.stride = sizeof(uint64_t) + fps_columns_bytes(sharding, 0, columns);
    for (size_t c = 0; !sharding->sparse && c < (sharding->interleaved ? 1 : columns); c++) {
        size_t size_bytes =
            rows->count * fps_columns_bytes(sharding, c, sharding->interleaved ? columns : 1);
        void *plane = g_try_malloc0(size_bytes);
        if (plane == NULL)
            return false;
        /* Rows that are read before they are written would cost each page two faults. */
        for (size_t at = 0; sharding->interleaved && at < size_bytes; at += PAGE_BYTES)
            ((volatile char *)plane)[at] = 0;
        *fps_list_add(rows->planes) = g_bytes_new_take(plane, size_bytes);
    }
    return true;
}

void fps_rows_clear(struct fps_rows *rows)
{
    FPS_EACH (plane, rows->planes)
        g_bytes_unref(*plane);
    fps_list_clear(rows->planes);
    fps_rows_remove_all(rows);
}

static GBytes **plane_of(const struct fps_rows *rows, size_t column)
{
    return &rows->planes.at[rows->sharding->interleaved ? 0 : column];
}

struct fps_column fps_rows_view(const struct fps_rows *rows, size_t column)
{
    const struct fps_sharding *sharding = rows->sharding;
    size_t offset = fps_columns_bytes(sharding, 0, column), stride = rows->records.stride;
    if (sharding->sparse)
        return (struct fps_column){rows->count > 0 ? rows->records.at + 8 + offset : NULL, stride};
    char *plane = (char *)g_bytes_get_data(*plane_of(rows, column), NULL);
    return sharding->interleaved
               ? (struct fps_column){plane + offset, stride - 8}
               : (struct fps_column){plane, fps_columns_bytes(sharding, column, 1)};
}

struct fps_column fps_rows_edit(struct fps_rows *rows, size_t column)
{
    if (!rows->sharding->sparse) {
        size_t size_bytes = 0;
        void *own = g_bytes_unref_to_data(*plane_of(rows, column), &size_bytes);
        *plane_of(rows, column) = g_bytes_new_take(own, size_bytes);
    }
    return fps_rows_view(rows, column);
}

/* How many of the chunk's columns lie together in memory. */
static size_t adjacent_columns(const struct fps_rows *rows, const struct fps_chunk *chunk)
{
    return rows->sharding->interleaved ? 1 + chunk->more_columns : 1;
}

static inline __attribute__((always_inline)) void gather(char *to, size_t stride,
                                                         struct fps_column from,
                                                         struct fps_selection selection,
                                                         size_t size_bytes, bool prefetches)
{
    for (size_t i = 0; i < selection.count; i++, to += stride) {
        if (prefetches)
            fps_prefetch_row(from, selection, i);
        if (fps_selected(selection, i) == FPS_NO_ROW)
            memset(to, 0, size_bytes);
        else
            fps_copy_row(to, fps_column_at(from, fps_selected(selection, i)), size_bytes);
    }
}

GBytes *fps_rows_get(const struct fps_rows *rows, struct fps_selection selection,
                     const struct fps_chunk *chunk)
{
    size_t row_bytes = fps_chunk_row_bytes(chunk, rows->sharding),
           step = adjacent_columns(rows, chunk);
    if (selection.rows == NULL && step > chunk->more_columns &&
        fps_rows_view(rows, chunk->column).stride == row_bytes)
        return g_bytes_new_from_bytes(*plane_of(rows, chunk->column), selection.first * row_bytes,
                                      selection.count * row_bytes);
    char *data = g_try_malloc(selection.count * row_bytes + 1);
    for (size_t c = 0; data != NULL && c <= chunk->more_columns; c += step) {
        struct fps_column from = fps_rows_view(rows, chunk->column + c);
        size_t size_bytes = fps_columns_bytes(rows->sharding, chunk->column + c, step);
        char *to = data + fps_columns_bytes(rows->sharding, chunk->column, c);
        /* The search for a key has fetched a row of one value. */
        if (size_bytes == sizeof(float) && rows->sharding->sparse)
            gather(to, row_bytes, from, selection, sizeof(float), false);
        else
            gather(to, row_bytes, from, selection, size_bytes, true);
    }
    return data != NULL ? g_bytes_new_take(data, selection.count * row_bytes) : NULL;
}

void fps_rows_set(struct fps_rows *rows, struct fps_selection selection,
                  const struct fps_chunk *chunk)
{
    size_t row_bytes = fps_chunk_row_bytes(chunk, rows->sharding),
           step = adjacent_columns(rows, chunk);
    for (size_t c = 0; selection.count > 0 && c <= chunk->more_columns; c += step) {
        size_t size_bytes = fps_columns_bytes(rows->sharding, chunk->column + c, step);
        const char *from = (const char *)fps_data_of(chunk->data) +
                           fps_columns_bytes(rows->sharding, chunk->column, c);
        struct fps_column to = fps_rows_edit(rows, chunk->column + c);
        if (selection.rows == NULL && to.stride == row_bytes && size_bytes == row_bytes) {
            memcpy(fps_column_at(to, selection.first), from, selection.count * row_bytes);
            return;
        }
        for (size_t i = 0; i < selection.count; i++, from += row_bytes) {
            fps_prefetch_row(to, selection, i);
            fps_copy_row(fps_column_at(to, fps_selected(selection, i)), from, size_bytes);
        }
    }
}
