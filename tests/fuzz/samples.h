/* The fuzzers' seeds that are text. The first sample of each reader is also a seed in every
 * compressed format. */
#pragma once

struct fuzz_sample {
    const char *target, *text;
};

/* Ends with {0}. */
extern const struct fuzz_sample fuzz_samples[];
