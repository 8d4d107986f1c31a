/* Reads one input file sequentially, and decompresses gzip, bzip2, xz and zstd. */
#pragma once

#include "common/input/source/source_file.h"

typedef struct fps_decompressor fps_decompressor;

/* Compression is recognized by content. `file` must outlive the decompressor. */
fps_decompressor *fps_decompressor_open(const struct fps_source_file *file, GError **error);
void fps_decompressor_free(fps_decompressor *decompressor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_decompressor, fps_decompressor_free)

/* The compression's name, such as "gzip", or NULL. Valid as long as the decompressor is. */
const char *fps_decompressor_compression(const fps_decompressor *decompressor);

/* Gets fewer than `size_bytes` only at the end, and fails past the limit of expansion.h. One thread
 * at a time. */
bool fps_decompressor_read(fps_decompressor *decompressor, void *data, size_t size_bytes,
                           size_t *got_bytes, GError **error);

/* Decompresses and drops the rest of the file, and so fails if that is damaged. */
bool fps_decompressor_check_rest(fps_decompressor *decompressor, GError **error);
