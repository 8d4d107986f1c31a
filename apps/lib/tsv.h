/* Reads and writes the TSV files of models: one header line, then tab-separated fields. In an id, a
 * tab, line feed, carriage return or backslash is written as \t, \n, \r or \\. */
#pragma once

#include "apps/lib/decimal.h"
#include "common/base/error.h"

#include <stdio.h>

/* Formats the lines from `first` up to `end` into the empty `text`. Runs on many threads at
 * once. */
typedef void fps_tsv_lines_fn(const void *context, size_t first, size_t end, GString *text);

struct fps_tsv_lines {
    size_t count;
    fps_tsv_lines_fn *format;
    const void *context;
    unsigned threads;
};

/* Formats lines in parallel, writes them in order and flushes. On failure errno says why. */
bool fps_tsv_lines_write(const struct fps_tsv_lines *lines, FILE *out);

/* Creates folder/name. `header` has no line end. */
bool fps_tsv_write(const char *folder, const char *name, const char *header,
                   const struct fps_tsv_lines *lines, GError **error);

void fps_tsv_append_id(GString *text, const char *id, size_t size_bytes);

/* As fps_tsv_append_id, and also guards against injection: terminal control characters become \xNN
 * or \uNNNN, and a backslash goes before what a spreadsheet would take for a formula. */
void fps_tsv_append_text(GString *text, const char *name);

/* Undoes the escaping of either function above, in place. */
bool fps_tsv_unescape(char *field, GError **error);

/* Appends a tab and the number. */
void fps_tsv_append_number(GString *text, struct fps_decimal number);

/* Receives one line's fields, unescaped and as many as the header has. fps_tsv_read adds the file
 * and the line to an error. */
typedef bool fps_tsv_row_fn(void *context, char *const *fields, GError **error);

/* Reads folder/name, which must start with `header`. Errors are FPS_INVALID, with file and line. */
bool fps_tsv_read(const char *folder, const char *name, const char *header, fps_tsv_row_fn *row,
                  void *context, GError **error);

/* Parses a field that holds one finite number. */
bool fps_tsv_number(const char *field, double *value, GError **error);
