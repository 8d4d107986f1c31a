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
};

/* Notes that the first `packed_bytes` of the file have given `size_bytes`, and fails past the
 * limit. The message does not name the file. Any thread. */
bool fps_expansion_check(struct fps_expansion *expansion, uint64_t packed_bytes,
                         uint64_t size_bytes, GError **error);

/* The same for data whose sizes are known in advance. */
bool fps_expansion_check_whole(uint64_t packed_bytes, uint64_t size_bytes, GError **error);
