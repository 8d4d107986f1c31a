#include "apps/lib/npy.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum {
    HEADER_BYTES = 128,
    PREAMBLE_BYTES = 10, /* the magic, the version, and the length of the rest */
};

#define MAGIC "\x93NUMPY"

bool fps_npy_write_head(const struct fps_npy_head *head, FILE *out)
{
    g_autofree char *description =
        head->keyed ? g_strdup_printf("{'descr': [('key', '<u8'), ('values', '%s', (%" PRIu64
                                      ",))], 'fortran_order': False, 'shape': (%" PRIu64 ",), }",
                                      head->type, head->width, head->rows)
                    : g_strdup_printf("{'descr': '%s', 'fortran_order': False, 'shape': (%" PRIu64
                                      ", %" PRIu64 "), }",
                                      head->type, head->rows, head->width);
    int rest = HEADER_BYTES - PREAMBLE_BYTES;
    return fprintf(out, MAGIC "%c%c%c%c%-*s\n", 1, 0, rest, 0, rest - 1, description) ==
           HEADER_BYTES;
}

bool fps_npy_write_split(const char *folder, const char *name, const struct fps_table *shape,
                         const void *cells, const void *last_row, GError **error)
{
    static const char *const types[] = {[FPS_F32] = "<f4", [FPS_F64] = "<f8", [FPS_I32] = "<i4"};
    g_assert(shape->type < G_N_ELEMENTS(types));
    struct fps_npy_head head = {.rows = shape->rows, .width = shape->width};
    g_strlcpy(head.type, types[shape->type], sizeof head.type);
    g_autofree char *path = g_build_filename(folder, name, NULL);
    FILE *file = fopen(path, "we");
    if (file == NULL)
        return fps_fail_errno(error, FPS_FAILED, "cannot write %s", path);
    size_t row_bytes = shape->width * fps_cell_bytes(shape);
    size_t rows = shape->rows - (last_row != NULL);
    bool written = fps_npy_write_head(&head, file) &&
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

static uint64_t matched_count(const GMatchInfo *match, const char *group, uint64_t otherwise)
{
    g_autofree char *digits = g_match_info_fetch_named(match, group);
    return digits != NULL && *digits != '\0' ? g_ascii_strtoull(digits, NULL, 10) : otherwise;
}

/* As NumPy spells it. */
static bool parse_description(const char *text, size_t size_bytes, struct fps_npy_head *head)
{
    g_autoptr(GRegex) pattern =
        g_regex_new("^\\{'descr': (?<keyed>\\[\\('key', '<[ui]8'\\), \\('values', "
                    ")?'(?<type>[<>|][a-z]\\d\\d?)'"
                    "(?(<keyed>)(, \\((?<values>\\d{1,9}),\\))?\\)\\]), 'fortran_order': "
                    "(False|(?<fortran>True)), "
                    "'shape': \\((?<rows>\\d{1,18}),(?(<keyed>)|( (?<width>\\d{1,18}))?)\\),? *\\}",
                    G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match_full(pattern, text, (gssize)size_bytes, 0, 0, &match, NULL))
        return false;
    g_autofree char *type = g_match_info_fetch_named(match, "type");
    g_autofree char *keyed = g_match_info_fetch_named(match, "keyed");
    g_autofree char *fortran = g_match_info_fetch_named(match, "fortran");
    *head = (struct fps_npy_head){.rows = matched_count(match, "rows", 0),
                                  .keyed = *keyed != '\0',
                                  .by_column = *fortran != '\0'};
    head->width = matched_count(match, head->keyed ? "values" : "width", 1);
    g_strlcpy(head->type, type, sizeof head->type);
    return true;
}

/* `left_bytes` goes in as what is left of the file, and comes out as the array's size. */
static bool read_array(const char *bytes, size_t *left_bytes, bool is_last,
                       struct fps_npy_head *head, const char **cells, GError **error)
{
    size_t size_bytes = *left_bytes, rest = 0;
    size_t magic_bytes = strlen(MAGIC);
    if (size_bytes < PREAMBLE_BYTES + 2 || memcmp(bytes, MAGIC, magic_bytes) != 0 ||
        bytes[magic_bytes] < 1 || bytes[magic_bytes] > 3)
        return fps_fail(error, FPS_INVALID, "not a .npy file of version 1, 2 or 3");
    size_t length_bytes = bytes[magic_bytes] == 1 ? 2 : 4, start = magic_bytes + 2 + length_bytes;
    memcpy(&rest, bytes + start - length_bytes, length_bytes);
    if (rest > size_bytes - start)
        return fps_fail(error, FPS_INVALID, "ends within its header");
    if (!parse_description(bytes + start, rest, head))
        return fps_fail(error, FPS_INVALID,
                        "expected an array of numbers in one or two dimensions");
    double row_bytes = (double)head->width * g_ascii_strtod(head->type + 2, NULL);
    double declared =
        (double)head->rows * (row_bytes + (head->keyed ? (double)sizeof(uint64_t) : 0));
    *cells = bytes + start + rest;
    size_t cell_bytes = size_bytes - start - rest;
    if (is_last ? (double)cell_bytes != declared : (double)cell_bytes < declared)
        return fps_fail(error, FPS_INVALID, "has %zu bytes of cells, but its header declares %.0f",
                        cell_bytes, declared);
    *left_bytes = start + rest + (size_t)declared;
    return true;
}

bool fps_npy_read_head(GBytes *file, struct fps_npy_head *head, const char **cells, GError **error)
{
    size_t size_bytes = 0;
    const char *bytes = g_bytes_get_data(file, &size_bytes);
    return read_array(bytes, &size_bytes, true, head, cells, error);
}

bool fps_npy_read_next(GBytes *file, size_t *offset, struct fps_npy_head *head, const char **cells,
                       GError **error)
{
    g_autoptr(GBytes) rest =
        g_bytes_new_from_bytes(file, *offset, g_bytes_get_size(file) - *offset);
    size_t size_bytes = 0;
    const char *bytes = g_bytes_get_data(rest, &size_bytes);
    bool ok = read_array(bytes, &size_bytes, false, head, cells, error);
    *offset += ok ? size_bytes : 0;
    return ok;
}

bool fps_npy_parse(GBytes *file, struct fps_npy_matrix *matrix, GError **error)
{
    struct fps_npy_head head;
    if (!fps_npy_read_head(file, &head, &matrix->cells, error))
        return false;
    bool single = strcmp(head.type, "<f4") == 0;
    if (head.keyed || head.by_column || !(single || strcmp(head.type, "<f8") == 0))
        return fps_fail(error, FPS_INVALID, "expected a matrix of float32 or float64 in C order");
    matrix->shape = (struct fps_table){
        .type = single ? FPS_F32 : FPS_F64, .rows = head.rows, .width = head.width};
    return fps_npy_matrix_is_finite(matrix) ||
           fps_fail(error, FPS_INVALID, "holds a NaN or an infinity");
}

bool fps_npy_matrix_is_finite(const struct fps_npy_matrix *matrix)
{
    for (size_t cell = 0; cell < fps_table_cells(&matrix->shape); cell++)
        if (!isfinite(fps_npy_matrix_cell(matrix, cell)))
            return false;
    return true;
}
