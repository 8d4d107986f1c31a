/* The seeds that are text. The first of each reader's is also a seed in every compressed form. */
#pragma once

struct fuzz_sample {
    const char *target, *text;
};

/* Ends with {0}. */
extern const struct fuzz_sample fuzz_samples[];
