/* Room for a whole table on a machine that may be smaller than it. */
#pragma once

#include "common/base/error.h"

/* Where what does not fit in memory goes by default. */
const char *fps_spill_dir(void);

/* Zeros, 16-byte aligned, that the caller may fill through `*data`. Above a quarter of the
 * machine's memory they are those of a nameless file in fps_spill_dir. */
GBytes *fps_spill_buffer_new(size_t size_bytes, void **data, GError **error);
