/* The bytes of one part, from first to last, decompressed if need be. */
#pragma once

#include "common/input/source/source_file.h"

typedef struct fps_decompressor fps_decompressor;

/* Compression is recognized by content. The part must outlive the stream. */
fps_decompressor *fps_decompressor_open(const struct fps_source_file *part, GError **error);
void fps_decompressor_free(fps_decompressor *stream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_decompressor, fps_decompressor_free)

/* A name such as "gzip" that holds while the stream does, or NULL. */
const char *fps_decompressor_compression(const fps_decompressor *stream);

/* Gets fewer than `size_bytes` only at the end. One thread at a time. */
bool fps_decompressor_read(fps_decompressor *stream, void *data, size_t size_bytes,
                           size_t *got_bytes, GError **error);
