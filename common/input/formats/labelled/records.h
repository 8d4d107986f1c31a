/* Labelled records as they were read, before any schema: keys and values, in blocks.
 *
 * A key is text. In LIBSVM and IDX it is an index. In CSV it starts with an index into the column
 * set, from 0: "3" stands for the number in that column, "3=red" for a category and "3=" for an
 * empty cell. Values are not yet scaled, and a sparse record has none that is zero. */
#pragma once

#include "common/input/formats/csv/column_set.h"
#include "common/input/formats/labelled/labelling.h"
#include "common/input/ids/classes.h"
#include "common/input/source/spool.h"

enum fps_labelled_form {
    FPS_LABELLED_ONES,    /* keys alone */
    FPS_LABELLED_PAIRS,   /* keys, then as many floats */
    FPS_LABELLED_DOUBLES, /* keys, then as many doubles, of which floats would lose digits */
    FPS_LABELLED_NUMBERS, /* doubles; this and the next are dense, with the indices from 1 */
    FPS_LABELLED_BYTES,
    FPS_LABELLED_TEXT, /* UTF-8 in place of any entries */
};

/* The header of a record. Its entries follow, then its id, then padding to 8 bytes. */
struct fps_labelled_record {
    union {
        double target;
        uint32_t class; /* its number in fps_labelled_data.labels */
    };
    uint32_t count;
    uint16_t form;
    uint16_t id_bytes;
    uint32_t keys[]; /* numbers in fps_labelled_data.keys */
};

static inline bool fps_labelled_is_dense(const struct fps_labelled_record *record)
{
    return record->form >= FPS_LABELLED_NUMBERS;
}

static inline size_t fps_labelled_entry_bytes(const struct fps_labelled_record *record)
{
    static const size_t sizes[] = {4, 8, 12, 8, 1, 1};
    return record->count * sizes[record->form];
}

static inline size_t fps_labelled_bytes(const struct fps_labelled_record *record)
{
    return sizeof *record + (fps_labelled_entry_bytes(record) + record->id_bytes + 7) / 8 * 8;
}

static inline double fps_labelled_value(const struct fps_labelled_record *record, size_t entry)
{
    const void *values = record->keys + (fps_labelled_is_dense(record) ? 0 : record->count);
    double value = 1;
    if (record->form == FPS_LABELLED_BYTES)
        value = ((const uint8_t *)values)[entry];
    else if (record->form == FPS_LABELLED_PAIRS)
        value = ((const float *)values)[entry];
    else if (record->form != FPS_LABELLED_ONES) /* doubles, which need not be aligned */
        memcpy(&value, (const char *)values + entry * sizeof value, sizeof value);
    return value;
}

static inline struct fps_field fps_labelled_id(const struct fps_labelled_record *record)
{
    return (struct fps_field){(const char *)record->keys + fps_labelled_entry_bytes(record),
                              record->id_bytes};
}

/* Consecutive records in memory. */
struct fps_labelled_span {
    const void *start;
    size_t size_bytes;
};

static inline struct fps_labelled_span fps_labelled_span_of(GBytes *block)
{
    return (struct fps_labelled_span){g_bytes_get_data(block, NULL), g_bytes_get_size(block)};
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `record` is a declarator */
#define FPS_EACH_LABELLED(record, span)                                                            \
    for (const struct fps_labelled_record *record = (span).start;                                  \
         (uintptr_t)record - (uintptr_t)(span).start < (span).size_bytes;                          \
         record = (const void *)((const char *)record + fps_labelled_bytes(record)))
/* NOLINTEND(bugprone-macro-parentheses) */

struct fps_labelled_request {
    fps_source *source;
    fps_source *labels; /* of IDX records, or NULL */
    const char *format;
    enum fps_labelling labelling;
    double scale;    /* values must stay finite under it */
    bool trains;     /* then only declared classes and categories are accepted */
    bool is_private; /* then only a column that the job names can have categories */
    const fps_column_set *column_set; /* that a CSV file must have; NULL to detect the columns */
    bool expects_missing; /* missing values, in any numeric column, even if training has none */
};

struct fps_labelled_block {
    size_t file;
    uint64_t line;
    size_t index;   /* in the spool */
    uint64_t first; /* how many records come before */
};

typedef struct fps_labelled_data {
    fps_spool *spool;
    FPS_LIST(struct fps_labelled_block) blocks; /* in the order of the input */
    uint64_t count, entries, size_bytes;
    bool has_values; /* false if every record has the form FPS_LABELLED_ONES */
    fps_ids *keys, *labels;
    fps_column_set column_set;          /* of a CSV file, unless the request had one */
    uint64_t width;                     /* of IDX records */
    uint64_t image_rows, image_columns; /* of IDX records; 0 if they have one dimension */
    bool has_ids, is_text;
    bool is_retyped;      /* a column's type changed while it was read */
    bool expects_missing; /* as in the request */
} fps_labelled_data;

/* Gives `plan` the counts and notes. An error that is FPS_CONFLICT quotes no record. */
fps_labelled_data *fps_labelled_data_read(const struct fps_labelled_request *request,
                                          struct fps_plan *plan, GError **error);
void fps_labelled_data_free(fps_labelled_data *data);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_labelled_data, fps_labelled_data_free)

/* The block of data->blocks.at[index]. Any thread. */
GBytes *fps_labelled_data_block(const fps_labelled_data *data, size_t index, GError **error);
