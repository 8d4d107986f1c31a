/* Reads a named table's rows from a .npy file: a matrix, a vector, or records of a key and its
 * values. */
#include "apps/lib/npy.h"
#include "common/os/memory/spill_buffer.h"
#include "ctl/commands/tables/tables.h"

#include <float.h>

union value {
    float single;
    double wide;
    int64_t whole;
};

static bool convert(union value *value, uint64_t from, uint64_t to)
{
    double real = from == FLEXPS_FLOAT32   ? value->single
                  : from == FLEXPS_FLOAT64 ? value->wide
                                           : (double)value->whole;
    if (to == FLEXPS_INT64 ? !(fabs(real) < 0x1p63) || real != floor(real)
                           : to == FLEXPS_FLOAT32 && isfinite(real) && fabs(real) > FLT_MAX)
        return false;
    if (to == FLEXPS_INT64)
        value->whole = (int64_t)real;
    else if (to == FLEXPS_FLOAT64)
        value->wide = real;
    else
        value->single = (float)real;
    return true;
}

/* Copies the array into one buffer, converting its type: all keys, and then the values row by
 * row. */
static bool rearrange(fps_table_file *file, const struct fps_npy_head *head, uint64_t type,
                      const char *cells, GError **error)
{
    size_t from_bytes = fps_value_bytes(type), to_bytes = fps_value_bytes(file->rows.type);
    size_t key_bytes = head->keyed ? sizeof(uint64_t) : 0;
    size_t row_step =
        head->by_column && !head->keyed ? from_bytes : key_bytes + head->width * from_bytes;
    size_t column_step = head->by_column && !head->keyed ? head->rows * from_bytes : from_bytes;
    void *memory = NULL;
    file->buffers[1] =
        fps_spill_buffer_new(head->rows * (key_bytes + head->width * to_bytes) + 1, &memory, error);
    if (file->buffers[1] == NULL)
        return false;
    char *out = (char *)memory + head->rows * key_bytes;
    file->rows.keys = head->keyed ? memory : NULL;
    file->values = out;
    for (size_t row = 0; row < head->rows; row++, cells += row_step) {
        memcpy((char *)memory + row * key_bytes, cells, key_bytes);
        for (size_t column = 0; column < head->width; column++, out += to_bytes) {
            union value value = {.whole = 0};
            fps_copy_row(&value, cells + key_bytes + column * column_step, from_bytes);
            if (type != file->rows.type && !convert(&value, type, file->rows.type))
                return fps_fail(error, FPS_INVALID, "row %zu has a value that %s cannot hold", row,
                                fps_value_type_names[file->rows.type]);
            fps_copy_row(out, &value, to_bytes);
        }
    }
    return true;
}

static bool read_array(fps_table_file *file, GError **error)
{
    struct fps_npy_head head;
    const char *cells = NULL;
    size_t offset = 0;
    if (!fps_npy_read_next(file->buffers[0], &offset, &head, &cells, error))
        return false;
    uint64_t type = 0;
    while (type <= FLEXPS_INT64 && strcmp(FPS_NPY_TYPES[type], head.type) != 0)
        type++;
    if (type > FLEXPS_INT64 || head.width == 0)
        return fps_fail(error, FPS_INVALID,
                        "expected little-endian float32, float64 or int64 and at least one column, "
                        "not %s and %" G_GUINT64_FORMAT,
                        head.type, head.width);
    if (file->spec != NULL && file->type == NULL && file->spec->type != type)
        return fps_fail(error, FPS_INVALID, "has %s, and the table %s; --type %s converts it",
                        fps_value_type_names[type], fps_value_type_names[file->spec->type],
                        fps_value_type_names[file->spec->type]);
    file->rows = (struct flexps_rows){
        .count = head.rows, .width = head.width, .type = file->type != NULL ? *file->type : type};
    file->sparse = head.keyed;
    file->values = cells;
    return fps_footer_read_npy(file, file->buffers[0], offset, error) &&
           ((!head.keyed && !head.by_column && type == file->rows.type) ||
            rearrange(file, &head, type, cells, error));
}

bool fps_table_file_read_npy(fps_table_file *file, GError **error)
{
    g_autoptr(GMappedFile) mapped = g_mapped_file_new(file->path, FALSE, error);
    if (mapped == NULL)
        return fps_error_recode(error, FPS_INVALID);
    file->buffers[0] = g_mapped_file_get_bytes(mapped);
    return read_array(file, error) || fps_fail_within(error, "%s: ", file->path);
}
