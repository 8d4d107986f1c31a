/* Reads the records of a source on all threads, and keeps the plan's record counts and notes. A
 * format supplies a format spec and a record handler:
 *
 *     struct fps_record_handler handler = {on_record, end_block, states, NULL};
 *     fps_reader_read_all(reader, &spec, &handler, error);
 *
 * A format that has a preamble of its own sets a layout itself and calls fps_reader_read_rest. */
#pragma once

#include "common/input/text/layout.h"

struct fps_record_handler {
    /* FPS_INVALID means a bad record, of which nothing may be kept: the reader adds the file
     * and line to the message, or skips it. Any other failure ends the reading. */
    bool (*on_record)(void *state, const struct fps_layout *layout, const struct fps_record *record,
                      GError **error);
    /* Called after each block of lines. The fields of its records are valid until this returns. */
    void (*end_block)(void *state);
    void *const *states; /* one for each thread of the source's resources */
    /* Optional. Parses the plain lines (see is_plain) at the start of `text`, one record each, as
     * `on_record` would. Stops at any other line, and moves `text` past the lines that it
     * parsed. */
    void (*fast_path)(void *state, const struct fps_layout *layout, struct fps_text_block *text);
};

typedef struct fps_reader fps_reader;

/* Both must outlive the reader. */
fps_reader *fps_reader_new(const fps_source *source, struct fps_plan *plan);
void fps_reader_free(fps_reader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_reader, fps_reader_free)

/* Detects the layout of each file in turn, and reads the file. */
bool fps_reader_read_all(fps_reader *reader, const struct fps_format_spec *spec,
                         const struct fps_record_handler *handler, GError **error);

/* Makes a file the current one. The reader owns the result until it opens the next. */
fps_lines *fps_reader_open(fps_reader *reader, size_t file, GError **error);

/* The index of the current file. A record handler may call this. */
size_t fps_reader_file_index(const fps_reader *reader);

/* Reads the current file from layout->start on. `count` gets its records, good and bad. */
bool fps_reader_read_rest(fps_reader *reader, const struct fps_layout *layout,
                          const struct fps_record_handler *handler, uint64_t *count,
                          GError **error);

/* Adds a note unless the plan has it, or has many. It must not name a file, since a plan is
 * cached by content. */
void fps_reader_note(fps_reader *reader, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Adds the last notes. Fails if there was no good record. */
bool fps_reader_finish(fps_reader *reader, GError **error);
