/* Typed column batches: consecutive records, with each column that a format asks for decoded into
 * an array of its type. Every format of rows and columns gets its records this way. */
#pragma once

#include "common/input/text/cell.h"
#include "common/input/values/date.h"

#define FPS_NO_COLUMN SIZE_MAX

enum fps_column_type {
    FPS_COLUMN_BLANK, /* no cell shows the type */
    FPS_COLUMN_NUMBER,
    FPS_COLUMN_DATE, /* decoded as a number: the days since 1970 */
    FPS_COLUMN_WORD, /* an id or a category, of at most FPS_MAX_ID_BYTES */
    FPS_COLUMN_TEXT,
};

/* How the numbers or dates of a column are written. */
struct fps_column_notation {
    enum fps_decimal_mark decimal;
    enum fps_date_order date_order;
    char unit[FPS_UNIT_BYTES]; /* that every number but 0 has */
    bool has_booleans;         /* true and yes are 1, and false and no are 0 */
};

/* A column to decode. Every cell of FPS_NO_COLUMN is empty. */
struct fps_column_request {
    size_t position;
    const char *role; /* in messages */
    enum fps_column_type type;
    struct fps_column_notation notation;
    bool is_required;   /* an empty cell makes a bad record */
    bool has_markers;   /* of words: they are numbers, so NA and its like are empty */
    const char *advice; /* for a cell that is not of the type; or NULL */
};

/* An empty cell is NaN or has no bytes. Among numbers and dates, NA and its like are empty too. */
union fps_column_cell {
    double number;
    struct fps_field text; /* padded, and valid until the block of lines ends */
};

/* Flags for what some cell of a column of numbers has. */
enum fps_number_trait {
    FPS_HAS_CODE = 1, /* digits with a leading zero */
    FPS_HAS_FRACTION = 2,
};

typedef struct fps_column_batch {
    const struct fps_column_request *requests;
    size_t width;         /* the count of requests */
    char *const *missing; /* input.missing */

    size_t count, capacity;
    struct fps_record *records;
    GError **errors; /* by row: why the record is bad, or NULL */
    union fps_column_cell *cells;
    uint8_t *traits; /* by column: enum fps_number_trait */
    GArray *fields;  /* of all records */
} fps_column_batch;

/* `requests` and `missing` must outlive the batch. */
void fps_column_batch_start(fps_column_batch *batch, const struct fps_column_request *requests,
                            size_t width, char *const *missing);
void fps_column_batch_clear(fps_column_batch *batch);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_column_batch, fps_column_batch_clear)

/* Copies a record, and takes its error if it has one. Returns whether the batch is now full. */
bool fps_column_batch_add(fps_column_batch *batch, const struct fps_record *record, GError *error);

/* Fills the cells, and the errors of the records that have a bad one. */
void fps_column_batch_decode(fps_column_batch *batch);

/* Drops the records and their errors. */
void fps_column_batch_reset(fps_column_batch *batch);

static inline union fps_column_cell *fps_column_batch_column(const fps_column_batch *batch,
                                                             size_t column)
{
    return batch->cells + column * batch->capacity;
}

static inline double fps_column_batch_number(const fps_column_batch *batch, size_t column,
                                             size_t row)
{
    return fps_column_batch_column(batch, column)[row].number;
}

static inline struct fps_field fps_column_batch_text(const fps_column_batch *batch, size_t column,
                                                     size_t row)
{
    return fps_column_batch_column(batch, column)[row].text;
}

/* The cell as it was written, for messages. */
static inline struct fps_cell fps_column_batch_cell(const fps_column_batch *batch, size_t column,
                                                    size_t row)
{
    const struct fps_column_request *request = &batch->requests[column];
    return (struct fps_cell){&batch->records[row], request->position, request->role,
                             batch->missing};
}
