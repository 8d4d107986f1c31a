/* Terminal output: lines, aligned tables and the progress line. Control characters in any text are
 * made printable. */
#pragma once

#include "common/base/json.h"

/* Pretty-prints `value` on stdout, and takes ownership of it. */
void fps_print_json(json_t *value);

/* One line on stdout. */
void fps_print_line(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* A line on stdout with its label in a column of its own. */
void fps_print_field(const char *label, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* A printable copy that takes at most `columns` on a terminal. It ends in "~" if it was cut. */
char *fps_print_fit(const char *text, int columns);

/* Cells in aligned columns. */
typedef struct fps_grid fps_grid;

/* `headings` are separated by spaces. One that starts with ">" marks a column of numbers. */
fps_grid *fps_grid_new(const char *headings);

/* The next cell, row after row. */
void fps_grid_add(fps_grid *grid, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Appends the grid's lines to `text`, and frees the grid. */
void fps_grid_finish(fps_grid *grid, GString *text);

/* Prints the grid on stdout, and frees it. */
void fps_grid_print(fps_grid *grid);

/* A line on stderr that the next one overwrites. Nothing unless stderr is a terminal. */
void fps_print_progress(const char *format, ...) G_GNUC_PRINTF(1, 2);
void fps_print_progress_end(void);
