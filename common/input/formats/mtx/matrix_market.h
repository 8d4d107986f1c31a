/* Matrix Market files in coordinate form, whatever their entries stand for. */
#pragma once

#include "common/input/reader/reader.h"
#include "common/input/text/cell.h"

struct fps_mtx_file {
    const char *name; /* of the file */
    bool pattern, symmetric;
    uint64_t sizes[2]; /* rows, then columns */
    uint64_t entries;
    uint64_t size_line;
    struct fps_layout layout;
};

/* Makes a file the reader's current one, and reads up to its first entry. */
bool fps_mtx_file_open(struct fps_mtx_file *matrix, const fps_source *source, fps_reader *reader,
                       size_t file, GError **error);

/* Fails with "WHO needs a square matrix" unless it is one. */
bool fps_mtx_file_check_square(const struct fps_mtx_file *matrix, const char *who, GError **error);

/* Passes each entry to `handler`, and fails if their count is not the declared one. */
bool fps_mtx_file_read(const struct fps_mtx_file *matrix, fps_reader *reader,
                       const struct fps_record_handler *handler, GError **error);

/* For record handlers: parses an entry's row and column, from 1. Any value is in its third
 * field. */
bool fps_mtx_file_indices(const struct fps_mtx_file *matrix, const struct fps_record *record,
                          uint64_t indices[2], GError **error);
