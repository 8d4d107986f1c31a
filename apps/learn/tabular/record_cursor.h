/* Goes through the training records of an input, or its held-out ones, in order. */
#pragma once

#include "apps/learn/tabular/schema/infer_schema.h"

/* The caller sets the first three members, and zeroes the rest. */
typedef struct fps_record_cursor {
    const fps_labelled_data *records;
    uint64_t holdout_every;
    bool wants_held_out;

    bool has_failed; /* a block could not be read */
    size_t next_block;
    uint64_t index;
    GBytes *block;
    const char *at, *end;
} fps_record_cursor;

static inline void fps_record_cursor_clear(fps_record_cursor *cursor)
{
    g_clear_pointer(&cursor->block, g_bytes_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_record_cursor, fps_record_cursor_clear)

static inline bool fps_record_cursor_next_block(fps_record_cursor *cursor, GError **error)
{
    if (cursor->next_block == cursor->records->blocks.count)
        return false;
    fps_record_cursor_clear(cursor);
    cursor->block = fps_labelled_data_block(cursor->records, cursor->next_block++, error);
    cursor->has_failed = cursor->block == NULL;
    if (cursor->has_failed)
        return false;
    size_t size_bytes = 0;
    cursor->at = g_bytes_get_data(cursor->block, &size_bytes);
    cursor->end = size_bytes > 0 ? cursor->at + size_bytes : cursor->at;
    return true;
}

/* The next record, which is valid until the next call; NULL at the end or on failure. */
static inline const struct fps_labelled_record *fps_record_cursor_next(fps_record_cursor *cursor,
                                                                       GError **error)
{
    for (;;) {
        while (cursor->at == cursor->end)
            if (!fps_record_cursor_next_block(cursor, error))
                return NULL;
        const struct fps_labelled_record *record = (const void *)cursor->at;
        cursor->at += fps_labelled_bytes(record);
        if (fps_is_held_out(cursor->index++, cursor->holdout_every) == cursor->wants_held_out)
            return record;
    }
}
