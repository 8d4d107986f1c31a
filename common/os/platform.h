/* The flexps version and the CPU model. Besides the job, a model's exact bits depend on these. */
#pragma once

struct fps_platform {
    char version[32];
    char cpu[96];
};

struct fps_platform fps_platform_local(void);

/* Builds a platform from a peer's report. Either string may be NULL, and is truncated if too
 * long. */
struct fps_platform fps_platform_of(const char *version, const char *cpu);
