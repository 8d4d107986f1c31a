/* Saves and loads named tables as files: .npy, or text with a row on each line. */
#pragma once

#include "common/base/settings.h"
#include "common/input/source/source.h"
#include "proto/wire/named_table.h"

#include <stdio.h>

static inline bool fps_is_npy_path(const char *path)
{
    return g_str_has_suffix(path, ".npy");
}

/* NumPy's names of the types. */
#define FPS_NPY_TYPES FPS_WORDS("<f4", "<f8", "<i8")

/* How many rows are moved at a time. */
static inline uint64_t fps_table_batch_rows(const struct flexps_spec *spec)
{
    return (16 << 20) / MAX(fps_row_bytes(spec), fps_state_bytes(spec));
}

/* Up to `count` of `rows`, from the one at `start`. */
static inline struct flexps_rows fps_rows_slice(const struct flexps_rows *rows, uint64_t start,
                                                uint64_t count)
{
    return (struct flexps_rows){rows->keys != NULL ? rows->keys + start : NULL,
                                rows->keys != NULL ? 0 : rows->first + start,
                                MIN(count, rows->count - start), rows->width, rows->type};
}

/* save.c */

/* "-" is stdout. A sparse table's rows come in the order of their keys. The servers' memory tells
 * whether the table's limit is the default. */
bool fps_table_save(flexps_table *table, const char *path, uint64_t servers_memory_bytes,
                    uint64_t *rows, GError **error);

/* read_npy.c and read_text.c */

/* All rows of a file. Set the first three members, and leave the rest zero. */
typedef struct fps_table_file {
    const char *path;
    const struct flexps_spec *spec; /* of the destination table, if that exists */
    const uint64_t *type;           /* to convert the values to, or NULL */

    struct flexps_rows rows;
    const void *values;
    bool sparse;                   /* what a new table should be */
    struct flexps_spec saved_spec; /* zeros if the file has no footer */
    const char *state;             /* of its optimizer for each row, or NULL */
    GBytes *buffers[3];
} fps_table_file;

/* Errors name the file. */
bool fps_table_file_read_npy(fps_table_file *file, GError **error);
bool fps_table_file_read_text(fps_table_file *file, GError **error);

static inline void fps_table_file_clear(fps_table_file *file)
{
    for (size_t i = 0; i < G_N_ELEMENTS(file->buffers); i++)
        g_bytes_unref(file->buffers[i]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_table_file, fps_table_file_clear)

/* load.c */

/* With the file's saved spec, or else to fit its rows. `memory_bytes` overrides unless it is 0. */
bool fps_table_create_for(const fps_table_file *file, flexps *cluster, const char *name,
                          uint64_t memory_bytes, flexps_table **table, GError **error);

/* Whether the file has state, and the table the same optimizer. */
bool fps_table_takes_state(const flexps_table *table, const fps_table_file *file);

/* Assigns the values, and the state if the table takes it. A table that was created for the file
 * may be left with a part of them. */
bool fps_table_load(flexps_table *table, const fps_table_file *file, GError **error);

/* footer.c */

/* What comes between the values and the state of `rows` rows. False if it cannot be written. */
bool fps_footer_write_spec(const struct flexps_spec *spec, bool npy, uint64_t rows, FILE *out);
void fps_footer_append_state(GString *text, uint64_t key, const void *state, size_t state_bytes);

/* These fill in the saved spec and the state, if there are any, once the rows have been read. */
bool fps_footer_read_npy(fps_table_file *file, GBytes *npy, size_t offset, GError **error);
bool fps_footer_read_text(fps_table_file *file, const fps_source *source, GError **error);

/* scratch.c */

typedef FILE fps_scratch;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_scratch, fclose)

/* An unlinked file in the spill folder. */
fps_scratch *fps_scratch_open(GError **error);

/* All that was written, which outlasts the file. Fails if any write did. */
GBytes *fps_scratch_map(fps_scratch *scratch, GError **error);
