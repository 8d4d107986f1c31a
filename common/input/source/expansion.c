#include "common/input/source/expansion.h"

#include <stdatomic.h>

static void raise_suspect_bytes(struct fps_expansion *expansion, uint64_t size_bytes)
{
    uint64_t before = expansion->suspect_bytes;
    while (before < size_bytes &&
           !atomic_compare_exchange_weak(&expansion->suspect_bytes, &before, size_bytes))
        ;
    if (before < size_bytes)
        *expansion->input_suspect_bytes += size_bytes - before;
}

bool fps_expansion_check(struct fps_expansion *expansion, uint64_t packed_bytes,
                         uint64_t size_bytes, GError **error)
{
    if (!fps_expansion_is_suspect(packed_bytes, size_bytes))
        return true;
    raise_suspect_bytes(expansion, size_bytes);
    if (!fps_expansion_is_exceeded(expansion))
        return true;
    g_autofree char *packed = g_format_size(packed_bytes);
    g_autofree char *size = g_format_size(size_bytes);
    g_autofree char *max = g_format_size_full(FPS_MAX_SUSPECT_BYTES, G_FORMAT_SIZE_IEC_UNITS);
    return fps_fail(error, FPS_INVALID,
                    "%s of it expand to %s, like a decompression bomb; an input may have %s of "
                    "data that expands over %d times, so if this is real data, decompress it first",
                    packed, size, max, FPS_MAX_EXPANSION);
}

bool fps_expansion_wants_scan(struct fps_expansion *expansion)
{
    return expansion->suspect_bytes > 0 &&
           *expansion->input_suspect_bytes > FPS_MAX_SUSPECT_BYTES / 64 &&
           !atomic_exchange(&expansion->is_scanned, true);
}

bool fps_expansion_check_whole(uint64_t packed_bytes, uint64_t size_bytes, GError **error)
{
    _Atomic uint64_t total = 0;
    return fps_expansion_check(&(struct fps_expansion){.input_suspect_bytes = &total}, packed_bytes,
                               size_bytes, error);
}
