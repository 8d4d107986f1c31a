/* The entry points of libFuzzer, and the functions that the fuzz targets share. */
#pragma once

#include "common/base/error.h"

#include <stdint.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes);

/* Separates the files, or the file and the arguments, that one input holds. */
#define FUZZ_DIVIDER "\f\f"

/* Returns what `rest` has before the next `divider`, or all of it, and moves `rest` past that.
 * After the last part, `rest` is NULL. */
GBytes *fuzz_take(GBytes **rest, const char *divider);

enum {
    FUZZ_MAX_FILES = 3
};

/* Fills one of the files that are kept in memory, and returns its path. */
const char *fuzz_file(size_t index, GBytes *content);

/* Asserts that a call either succeeded or set an error with a message. Returns `ok`. */
bool fuzz_check_result(bool ok, const GError *error);
