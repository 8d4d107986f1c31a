/* The state that a reader's files and its passes over them share. */
#pragma once

#include "common/input/reader/reader.h"

struct fps_record_counts {
    uint64_t read, skipped, comments, headers, blanks, empty_rows;
    char *first_error; /* of the skipped records */
    uint64_t error_line;
};

struct fps_reader {
    const fps_source *source;
    struct fps_plan *plan;
    size_t note_count;
    size_t file;
    fps_lines *lines;
    fps_known_columns earlier; /* of the last part that had a header, or else of the last one */
    GMutex lock;               /* guards the rest */
    struct fps_record_counts counters;
    size_t error_file;
};

static inline const char *fps_reader_file_name(const fps_reader *reader, size_t file)
{
    return fps_source_file_at(reader->source, file)->name;
}
