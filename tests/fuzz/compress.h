/* Compresses data in memory, for the fuzzers' seeds and checks. */
#pragma once

#include <glib.h>

/* `filter` is one of libarchive's: "gzip", "bzip2", "xz" or "zstd". */
GBytes *fuzz_compress(GBytes *plain, const char *filter);
