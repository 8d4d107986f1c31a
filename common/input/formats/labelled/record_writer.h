/* What the formats of labelled records share: the reader's context, and a record writer for each
 * thread. */
#pragma once

#include "common/input/formats/labelled/records.h"
#include "common/input/ids/dictionary.h"
#include "common/input/reader/reader.h"
#include "common/input/text/cell.h"

#include <float.h>
#include <math.h>

struct fps_labelled_reader {
    const struct fps_labelled_request *request;
    const struct fps_input *input;
    struct fps_plan *plan;
    fps_reader *reader;
    size_t file;
    fps_dictionary *keys, *labels;
    fps_classes *classes;    /* the only ones to accept, or NULL */
    bool has_numeric_labels; /* in the head of the current table */
    double max_value;
    void **writers;
    const void *format; /* the format's own state */

    GMutex lock; /* guards the rest */
    fps_labelled_data *data;
    GError *spool_error; /* the first failure to store a block */
};

/* A record is staged and then added, so that a bad record leaves no trace. */
typedef struct fps_record_writer {
    struct fps_labelled_reader *parent;

    /* The staged record. */
    double target;
    struct fps_field class, id; /* both padded */
    size_t count, capacity;
    uint64_t *indices;
    double *values;
    GArray *named; /* the entries whose keys are not plain indices */
    GString *key;  /* a work buffer for the format */

    /* The current block. */
    GString *records;
    uint64_t line, record_count, entries;
    bool has_values;
    GStringChunk *texts;
    struct fps_lookups key_lookups, label_lookups;
} fps_record_writer;

fps_record_writer *fps_record_writer_new(struct fps_labelled_reader *ctx);
void fps_record_writer_free(fps_record_writer *writer);

/* Starts a staged record of at most `max` entries. */
void fps_record_writer_begin(fps_record_writer *writer, size_t max);

static inline void fps_record_writer_put(fps_record_writer *writer, uint64_t index, double value)
{
    writer->indices[writer->count] = index;
    writer->values[writer->count] = value;
    writer->count += (float)value != 0;
}

/* Puts a 1 under the key in writer->key. */
void fps_record_writer_put_named(fps_record_writer *writer);

/* A padded copy that is valid until the block ends. */
struct fps_field fps_record_writer_copy_text(fps_record_writer *writer, const char *text,
                                             size_t size_bytes);

/* Why this cannot be the name of a class, or NULL. */
const char *fps_record_writer_class_error(const fps_record_writer *writer, struct fps_field name);

/* Sets the staged record's label, as the request's `labelling` says. */
bool fps_record_writer_set_label(fps_record_writer *writer, struct fps_cell cell,
                                 const struct fps_layout *layout, GError **error);

/* The request for a file's column of labels, and the same as above for a batch that has it. */
struct fps_column_request fps_label_request(const struct fps_labelled_reader *ctx,
                                            const fps_head *head, size_t position);
bool fps_record_writer_take_label(fps_record_writer *writer, const fps_column_batch *batch,
                                  size_t column, size_t row, GError **error);

void fps_record_writer_add(fps_record_writer *writer, uint64_t line);

/* As fps_record_writer_add, with these values in place of the staged entries. */
void fps_record_writer_add_dense(fps_record_writer *writer, uint64_t line,
                                 enum fps_labelled_form form, const void *values, size_t count);

/* For struct fps_record_handler. */
void fps_record_writer_end_block(void *state);

/* The formats. Each reads all files. */
bool fps_libsvm_read(struct fps_labelled_reader *ctx, GError **error);
bool fps_idx_read(struct fps_labelled_reader *ctx, GError **error);
bool fps_csv_read(struct fps_labelled_reader *ctx, GError **error);
bool fps_labelled_text_read(struct fps_labelled_reader *ctx, GError **error);
bool fps_labelled_text_read_csv(struct fps_labelled_reader *ctx, GError **error);
