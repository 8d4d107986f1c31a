/* Labelled records as they were read, before any schema: rows of keys and values, in blocks.
 *
 * A key is text. In LIBSVM and IDX it is an index. In a table it starts with a column of the sheet,
 * from 0: "3" stands for the number in that column, "3=red" for a category and "3=" for an empty
 * cell. Values are not yet scaled, and a sparse row has none that is zero. */
#pragma once

#include "common/input/classes.h"
#include "common/input/labelling.h"
#include "common/input/sheet.h"
#include "common/input/spool.h"

enum fps_row_form {
    FPS_ROW_ONES,   /* keys alone */
    FPS_ROW_PAIRS,  /* keys, then as many floats */
    FPS_ROW_FLOATS, /* this and the next are dense: they have the indices from 1, in order */
    FPS_ROW_BYTES,
    FPS_ROW_TEXT, /* UTF-8 in place of any entries */
};

/* Its entries follow, then its id, then padding to 8 bytes. */
struct fps_row {
    union {
        double target;
        uint32_t class; /* its number in fps_rows.labels */
    };
    uint32_t count;
    uint16_t form;
    uint16_t id_bytes;
    uint32_t keys[]; /* numbers in fps_rows.keys */
};

static inline bool fps_row_is_dense(const struct fps_row *row)
{
    return row->form >= FPS_ROW_FLOATS;
}

static inline size_t fps_row_entry_bytes(const struct fps_row *row)
{
    static const size_t sizes[] = {4, 8, 4, 1, 1};
    return row->count * sizes[row->form];
}

static inline size_t fps_row_bytes(const struct fps_row *row)
{
    return sizeof *row + (fps_row_entry_bytes(row) + row->id_bytes + 7) / 8 * 8;
}

static inline float fps_row_value(const struct fps_row *row, size_t entry)
{
    const void *values = row->keys + (row->form == FPS_ROW_PAIRS ? row->count : 0);
    if (row->form == FPS_ROW_BYTES)
        return ((const uint8_t *)values)[entry];
    return row->form == FPS_ROW_ONES ? 1 : ((const float *)values)[entry];
}

static inline struct fps_field fps_row_id(const struct fps_row *row)
{
    return (struct fps_field){(const char *)row->keys + fps_row_entry_bytes(row), row->id_bytes};
}

/* Rows, one after the other. */
struct fps_pile {
    const void *start;
    size_t size_bytes;
};

static inline struct fps_pile fps_pile_of(GBytes *block)
{
    return (struct fps_pile){g_bytes_get_data(block, NULL), g_bytes_get_size(block)};
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `row` is a declarator */
#define FPS_EACH_ROW(row, pile)                                                                    \
    for (const struct fps_row *row = (pile).start;                                                 \
         (uintptr_t)row - (uintptr_t)(pile).start < (pile).size_bytes;                             \
         row = (const void *)((const char *)row + fps_row_bytes(row)))
/* NOLINTEND(bugprone-macro-parentheses) */

struct fps_rows_request {
    fps_source *source;
    fps_source *labels; /* of IDX records, or NULL */
    const char *format;
    enum fps_labelling labelling;
    double scale;           /* values must stay finite under it */
    bool trains;            /* then only declared classes and categories are accepted */
    bool is_private;        /* then only a column that the job names can have categories */
    const fps_sheet *sheet; /* the columns that a table must have; NULL to work them out */
    bool expects_gaps;      /* in any column of numbers, even if no training record has one */
};

struct fps_row_block {
    size_t part;
    uint64_t line;
    size_t index;   /* in the spool */
    uint64_t first; /* how many rows come before */
};

typedef struct fps_rows {
    fps_spool *spool;
    FPS_LIST(struct fps_row_block) blocks; /* in the order of the input */
    uint64_t count, entries, size_bytes;
    fps_ids *keys, *labels;
    fps_sheet sheet;                    /* of a table, unless the request had one */
    uint64_t width;                     /* of IDX records */
    uint64_t image_rows, image_columns; /* of those too; 0 if they have one dimension */
    bool has_ids, is_text;
    bool expects_gaps; /* as in the request */
} fps_rows;

/* Gives `plan` the counts and notes. An error that is FPS_CONFLICT quotes no record. */
fps_rows *fps_rows_read(const struct fps_rows_request *request, struct fps_plan *plan,
                        GError **error);
void fps_rows_free(fps_rows *rows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_rows, fps_rows_free)

/* The block of rows->blocks.at[index]. Any thread. */
GBytes *fps_rows_block(const fps_rows *rows, size_t index, GError **error);
