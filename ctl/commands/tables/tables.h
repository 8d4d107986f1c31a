/* Saves and loads named tables as files: .npy, or text with a row on each line. */
#pragma once

#include "common/base/settings.h"
#include "proto/wire/named_table.h"

static inline bool fps_is_npy_path(const char *path)
{
    return g_str_has_suffix(path, ".npy");
}

/* NumPy's names of the types. */
#define FPS_NPY_TYPES FPS_WORDS("<f4", "<f8", "<i8")

/* "-" is stdout. A sparse table's rows come in the order of their keys. */
bool fps_table_save(flexps_table *table, const char *path, uint64_t *rows, GError **error);

/* All rows of a file. Set the first three members, and leave the rest zero. */
typedef struct fps_table_file {
    const char *path;
    const struct flexps_spec *spec; /* of the destination table, if that exists */
    const uint64_t *type;           /* to convert the values to, or NULL */

    struct flexps_rows rows;
    const void *values;
    bool sparse; /* what a new table should be */
    GBytes *buffers[2];
} fps_table_file;

/* Errors name the file. */
bool fps_table_file_read_npy(fps_table_file *file, GError **error);
bool fps_table_file_read_text(fps_table_file *file, GError **error);

static inline void fps_table_file_clear(fps_table_file *file)
{
    g_bytes_unref(file->buffers[0]);
    g_bytes_unref(file->buffers[1]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_table_file, fps_table_file_clear)
