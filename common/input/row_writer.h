/* What the formats of labelled records share: one reading, and a writer of rows for each thread. */
#pragma once

#include "common/input/cell.h"
#include "common/input/dictionary.h"
#include "common/input/reader.h"
#include "common/input/rows.h"

#include <float.h>
#include <math.h>

struct fps_rows_reading {
    const struct fps_rows_request *request;
    const struct fps_input *input;
    struct fps_plan *plan;
    fps_reader *reader;
    size_t part;
    fps_dictionary *keys, *labels;
    fps_classes *classes; /* the only ones to accept, or NULL */
    double most_value;
    void **writers;
    const void *format; /* the format's own state */

    GMutex lock; /* guards the rest */
    fps_rows *rows;
    GError *failure; /* to store a block */
};

/* A row is drafted and then added, so that a bad record leaves no trace. */
typedef struct fps_row_writer {
    struct fps_rows_reading *reading;

    /* The draft. */
    double target;
    struct fps_field class, id; /* both padded */
    size_t count, room;
    uint64_t *indices;
    float *values;
    GArray *named; /* the entries whose keys are not plain indices */
    GString *key;  /* scratch for the format */

    /* The block. */
    GString *rows;
    uint64_t line, row_count, entries;
    GStringChunk *texts;
    struct fps_lookups key_lookups, label_lookups;
} fps_row_writer;

fps_row_writer *fps_row_writer_new(struct fps_rows_reading *reading);
void fps_row_writer_free(fps_row_writer *writer);

/* Starts a draft of at most `most` entries. */
void fps_row_begin(fps_row_writer *writer, size_t most);

static inline void fps_row_put(fps_row_writer *writer, uint64_t index, double value)
{
    writer->indices[writer->count] = index;
    writer->values[writer->count] = (float)value;
    writer->count += (float)value != 0;
}

/* Puts a 1 under the key in writer->key. */
void fps_row_put_named(fps_row_writer *writer);

/* A padded copy that holds until the block ends. */
struct fps_field fps_row_keep(fps_row_writer *writer, const char *text, size_t size_bytes);

/* Why this cannot be the name of a class, or NULL. */
const char *fps_row_class_flaw(const fps_row_writer *writer, struct fps_field name);

/* Gives the draft its label, as the request wants it. */
bool fps_row_label(fps_row_writer *writer, struct fps_cell cell, const struct fps_layout *layout,
                   GError **error);

void fps_row_add(fps_row_writer *writer, uint64_t line);

/* As fps_row_add, with these values in place of the draft's entries. */
void fps_row_add_dense(fps_row_writer *writer, uint64_t line, enum fps_row_form form,
                       const void *values, size_t count);

/* For struct fps_taker. */
void fps_row_end_block(void *state);

/* The formats. Each reads all parts. */
bool fps_libsvm_read(struct fps_rows_reading *reading, GError **error);
bool fps_idx_read(struct fps_rows_reading *reading, GError **error);
bool fps_table_read(struct fps_rows_reading *reading, GError **error);
bool fps_labelled_text_read(struct fps_rows_reading *reading, GError **error);
bool fps_text_table_read(struct fps_rows_reading *reading, GError **error);
