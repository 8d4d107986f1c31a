/* Reads and writes dense matrices as NumPy's .npy files. It writes version 1.0. */
#pragma once

#include "common/model/plan.h"

#include <stdio.h>
#include <string.h>

/* Creates folder/name with a matrix of `shape`'s rows, width and dense type. */
bool fps_npy_write(const char *folder, const char *name, const struct fps_table *shape,
                   const void *cells, GError **error);

/* The same for a matrix whose last row lies apart from the others. */
bool fps_npy_write_split(const char *folder, const char *name, const struct fps_table *shape,
                         const void *cells, const void *last_row, GError **error);

/* The header of an array of one or two dimensions. */
struct fps_npy_head {
    char type[8]; /* NumPy's name, such as "<f4" */
    uint64_t rows, width;
    bool keyed;     /* each row is a record of a uint64 `key` and its `values` */
    bool by_column; /* Fortran's order */
};

/* False if it cannot be written; errno says why. */
bool fps_npy_write_head(const struct fps_npy_head *head, FILE *out);

/* Also checks the file's size, and points `cells` at its data. Safe on untrusted bytes. */
bool fps_npy_read_head(GBytes *file, struct fps_npy_head *head, const char **cells, GError **error);

/* The same for the array at `offset` in a file that may have several. Moves `offset` past it. */
bool fps_npy_read_next(GBytes *file, size_t *offset, struct fps_npy_head *head, const char **cells,
                       GError **error);

/* A view of a file's bytes. */
struct fps_npy_matrix {
    struct fps_table shape; /* of FPS_F32 or FPS_F64 */
    const char *cells;      /* at any alignment */
};

/* Accepts a row-major matrix of finite floats or doubles. Safe on untrusted bytes. */
bool fps_npy_parse(GBytes *file, struct fps_npy_matrix *matrix, GError **error);

static inline double fps_npy_matrix_cell(const struct fps_npy_matrix *matrix, size_t cell)
{
    double wide;
    float narrow;
    if (matrix->shape.type == FPS_F64)
        return *(double *)memcpy(&wide, matrix->cells + cell * sizeof wide, sizeof wide);
    return *(float *)memcpy(&narrow, matrix->cells + cell * sizeof narrow, sizeof narrow);
}

bool fps_npy_matrix_is_finite(const struct fps_npy_matrix *matrix);
