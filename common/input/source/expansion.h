/* The limit on how far compressed input may expand, which refuses a decompression bomb. Data is
 * suspect while it is over FPS_MAX_EXPANSION times its compressed size. One input may have
 * FPS_MAX_SUSPECT_BYTES of such data, over all its files. */
#pragma once

#include "common/base/error.h"
#include "common/base/sizes.h"

#define FPS_MAX_EXPANSION 500
#define FPS_MAX_SUSPECT_BYTES FPS_SIZE(UINT64_C(1) << 30, UINT64_C(1) << 26)

/* One file's account. A file may be read many times, and counts once. */
struct fps_expansion {
    _Atomic uint64_t suspect_bytes;
    _Atomic uint64_t *input_suspect_bytes; /* shared with the other files of its input */
    _Atomic bool is_scanned;
};

static inline bool fps_expansion_is_suspect(uint64_t packed_bytes, uint64_t size_bytes)
{
    return size_bytes / FPS_MAX_EXPANSION > packed_bytes;
}

static inline bool fps_expansion_is_exceeded(const struct fps_expansion *expansion)
{
    return *expansion->input_suspect_bytes > FPS_MAX_SUSPECT_BYTES;
}

/* Notes that the first `packed_bytes` of the file have given `size_bytes`, and fails past the
 * limit. The message does not name the file. Any thread. */
bool fps_expansion_check(struct fps_expansion *expansion, uint64_t packed_bytes,
                         uint64_t size_bytes, GError **error);

/* True once for a suspect file, when its input has shown some MiB of suspect data. The caller then
 * decompresses ahead, which finds a bomb far sooner than parsing it does, and spills nothing. */
bool fps_expansion_wants_scan(struct fps_expansion *expansion);

/* fps_expansion_check for data whose sizes are known in advance. */
bool fps_expansion_check_whole(uint64_t packed_bytes, uint64_t size_bytes, GError **error);
