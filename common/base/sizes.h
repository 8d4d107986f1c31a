/* Sizes that depend on the machine, or on whether this is a build for fuzzing. */
#pragma once

#include <stdint.h>
#include <unistd.h>

/* A fuzzer's inputs are short. With small buffers and limits they still cross every boundary,
 * and no run spends its time on clearing memory. */
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
#define FPS_SIZE(usual, fuzzing) (fuzzing)
#else
#define FPS_SIZE(usual, fuzzing) (usual)
#endif

/* How many vertices, documents or words a header may declare. For each, the client needs its id,
 * its place in units and its result. */
static inline uint64_t fps_max_declared_rows(void)
{
    const uint64_t row_bytes = 64;
    return FPS_SIZE((uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE), 64 << 10) /
           row_bytes;
}
