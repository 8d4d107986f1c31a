#include "apps/npy.h"

#include <math.h>
#include <stdio.h>

enum {
    HEADER_BYTES = 128,
    PREAMBLE_BYTES = 10, /* the magic, the version, and the length of the rest */
};

#define MAGIC "\x93NUMPY\x01" /* with the major version */

bool fps_npy_write_split(const char *folder, const char *name, const struct fps_table *shape,
                         const void *cells, const void *last_row, GError **error)
{
    static const char *const types[] = {[FPS_F32] = "<f4", [FPS_F64] = "<f8", [FPS_I32] = "<i4"};
    g_assert(shape->type < G_N_ELEMENTS(types));
    g_autofree char *description =
        g_strdup_printf("{'descr': '%s', 'fortran_order': False, 'shape': (%" G_GUINT64_FORMAT
                        ", %" G_GUINT64_FORMAT "), }",
                        types[shape->type], shape->rows, shape->width);
    g_autofree char *path = g_build_filename(folder, name, NULL);
    FILE *file = fopen(path, "we");
    if (file == NULL)
        return fps_fail_errno(error, FPS_FAILED, "cannot write %s", path);
    int rest = HEADER_BYTES - PREAMBLE_BYTES;
    size_t row_bytes = shape->width * fps_cell_bytes(shape);
    size_t rows = shape->rows - (last_row != NULL);
    bool written =
        fprintf(file, MAGIC "%c%c%c%-*s\n", 0, rest, 0, rest - 1, description) == HEADER_BYTES &&
        fwrite(cells, row_bytes, rows, file) == rows &&
        (last_row == NULL || fwrite(last_row, row_bytes, 1, file) == 1);
    return (fclose(file) == 0 && written) ||
           fps_fail_errno(error, FPS_FAILED, "cannot write %s", path);
}

bool fps_npy_write(const char *folder, const char *name, const struct fps_table *shape,
                   const void *cells, GError **error)
{
    return fps_npy_write_split(folder, name, shape, cells, NULL, error);
}

static uint64_t matched_count(const GMatchInfo *match, int group)
{
    g_autofree char *digits = g_match_info_fetch(match, group);
    return g_ascii_strtoull(digits, NULL, 10);
}

/* As NumPy spells it. Nine digits keep the count of bytes below 2^64. */
static bool parse_description(const char *text, size_t size_bytes, struct fps_table *shape)
{
    g_autoptr(GRegex) pattern = g_regex_new("^\\{'descr': '<f([48])', 'fortran_order': False, "
                                            "'shape': \\((\\d{1,9}), (\\d{1,9})\\),? *\\}",
                                            G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match_full(pattern, text, (gssize)size_bytes, 0, 0, &match, NULL))
        return false;
    *shape = (struct fps_table){.type = matched_count(match, 1) == 4 ? FPS_F32 : FPS_F64,
                                .rows = matched_count(match, 2),
                                .width = matched_count(match, 3)};
    return true;
}

bool fps_npy_parse(GBytes *file, struct fps_matrix *matrix, GError **error)
{
    size_t size_bytes = 0;
    const char *bytes = g_bytes_get_data(file, &size_bytes);
    if (size_bytes < PREAMBLE_BYTES || memcmp(bytes, MAGIC, strlen(MAGIC)) != 0)
        return fps_fail(error, FPS_INVALID, "not a .npy file of version 1");
    size_t rest = (uint8_t)bytes[PREAMBLE_BYTES - 2] | (size_t)(uint8_t)bytes[PREAMBLE_BYTES - 1]
                                                           << 8;
    size_bytes -= PREAMBLE_BYTES;
    if (rest > size_bytes)
        return fps_fail(error, FPS_INVALID, "ends within its header");
    if (!parse_description(bytes + PREAMBLE_BYTES, rest, &matrix->shape))
        return fps_fail(error, FPS_INVALID, "expected a matrix of float32 or float64 in C order");
    if (size_bytes - rest != fps_table_bytes(&matrix->shape))
        return fps_fail(error, FPS_INVALID,
                        "has %zu bytes of cells, but its header declares %" G_GUINT64_FORMAT,
                        size_bytes - rest, fps_table_bytes(&matrix->shape));
    matrix->cells = bytes + PREAMBLE_BYTES + rest;
    return fps_matrix_is_finite(matrix) ||
           fps_fail(error, FPS_INVALID, "holds a NaN or an infinity");
}

bool fps_matrix_is_finite(const struct fps_matrix *matrix)
{
    for (size_t cell = 0; cell < fps_table_cells(&matrix->shape); cell++)
        if (!isfinite(fps_matrix_cell(matrix, cell)))
            return false;
    return true;
}
