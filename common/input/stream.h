/* The bytes of one part, from first to last, decompressed if need be. */
#pragma once

#include "common/input/part.h"

typedef struct fps_stream fps_stream;

/* Compression is recognized by content. The part must outlive the stream. */
fps_stream *fps_stream_open(const struct fps_part *part, GError **error);
void fps_stream_free(fps_stream *stream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_stream, fps_stream_free)

/* A name such as "gzip" that holds while the stream does, or NULL. */
const char *fps_stream_compression(const fps_stream *stream);

/* Gets fewer than `size_bytes` only at the end. One thread at a time. */
bool fps_stream_read(fps_stream *stream, void *data, size_t size_bytes, size_t *got_bytes,
                     GError **error);
