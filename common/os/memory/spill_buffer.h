/* Buffers that spill to disk, for a table that may be larger than the machine's memory. */
#pragma once

#include "common/os/memory/spill.h"

/* Allocates a zeroed, 16-byte aligned buffer that the caller may fill through `*data`. Above a
 * quarter of the machine's memory, it maps an unlinked file in fps_spill_dir. */
GBytes *fps_spill_buffer_new(size_t size_bytes, void **data, GError **error);
