/* Reads the records of a source on all threads, and keeps the plan's record counts and notes. A
 * format of rows and columns detects each file's head, and asks for typed columns:
 *
 *     fps_reader_open_head(reader, file, &head, error);
 *     fps_reader_read_batches(reader, &head.layout, requests, count, &handler, error);
 *
 * A format with a layout of its own, such as LIBSVM, gets records from fps_reader_read_rest. */
#pragma once

#include "common/input/detect/head.h"

struct fps_record_handler {
    /* FPS_INVALID means a bad record, of which nothing may be kept: the reader adds the file
     * and line to the message, or skips it. Any other failure ends the reading. */
    bool (*on_record)(void *state, const struct fps_layout *layout, const struct fps_record *record,
                      GError **error);
    /* Optional. Called after each block of lines. The fields of its records are valid until this
     * returns. */
    void (*end_block)(void *state);
    void *const *states; /* one for each thread of the source's resources */
};

struct fps_batch_handler {
    /* Takes the batch's rows from `*row` up to `end`. On failure `*row` is the one at fault, and
     * the error is treated as a record handler's. */
    bool (*on_rows)(void *state, const fps_column_batch *batch, size_t *row, size_t end,
                    GError **error);
    void (*end_block)(void *state); /* or NULL */
    void *const *states;            /* as for records */
    /* Optional. Parses the plain lines (see is_plain) at the start of `text`, one record each, as
     * `on_rows` would. Stops at any other line, and moves `text` past the lines that it
     * parsed. */
    void (*fast_path)(void *state, const struct fps_layout *layout, struct fps_text_block *text);
};

typedef struct fps_reader fps_reader;

/* Both must outlive the reader. */
fps_reader *fps_reader_new(const fps_source *source, struct fps_plan *plan);
void fps_reader_free(fps_reader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_reader, fps_reader_free)

/* Makes a file the current one. The reader owns the result until it opens the next. */
fps_lines *fps_reader_open(fps_reader *reader, size_t file, GError **error);

/* Makes a file the current one, and fills `head`. Sets its name and input, and unless it has known
 * columns, gives it those of the earlier part. */
bool fps_reader_open_head(fps_reader *reader, size_t file, fps_head *head, GError **error);

size_t fps_reader_file_count(const fps_reader *reader);

/* The index of the current file. A record handler may call this. */
size_t fps_reader_file_index(const fps_reader *reader);

/* Reads the current file from layout->start on. `count` gets its records, good and bad. */
bool fps_reader_read_rest(fps_reader *reader, const struct fps_layout *layout,
                          const struct fps_record_handler *handler, uint64_t *count,
                          GError **error);

/* Reads the current file from layout->start on, as batches of `count` columns. */
bool fps_reader_read_batches(fps_reader *reader, const struct fps_layout *layout,
                             const struct fps_column_request *requests, size_t count,
                             const struct fps_batch_handler *handler, GError **error);

/* Adds a note unless the plan has it, or has many. It must not name a file, since a plan is
 * cached by content. */
void fps_reader_note(fps_reader *reader, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The same for a decision. */
void fps_reader_decide(fps_reader *reader, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Adds the last notes. Fails if there was no good record. */
bool fps_reader_finish(fps_reader *reader, GError **error);
