/* The first inputs that reach the table service and the checkpoint loader. */
#pragma once

#include "tests/fuzz/small_run.h"

/* These append to `seed`, and return it. The first takes ownership of `bytes`. */
GByteArray *fuzz_add_bytes(GByteArray *seed, GBytes *bytes);
GByteArray *fuzz_add_kind(GByteArray *seed, size_t kind);
GByteArray *fuzz_add_message(GByteArray *seed, size_t kind, const void *message);

/* Takes ownership of `seed`. */
typedef void fuzz_save_fn(const char *target, GByteArray *seed);

/* These abort if a server refuses a seed, since it would then reach little. */
void fuzz_make_table_seeds(fuzz_save_fn *save);
void fuzz_make_checkpoint_seeds(fuzz_save_fn *save);
