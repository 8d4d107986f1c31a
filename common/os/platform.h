/* The flexps version and the CPU model. Besides the job, a model's exact bits depend on these. */
#pragma once

/* The release whose messages and plans gave no version where later ones do. */
#define FPS_FIRST_VERSION "0.1.0"

struct fps_platform {
    char version[32];
    char cpu[96];
};

struct fps_platform fps_platform_local(void);

/* Builds a platform from a peer's report. Either string may be NULL, and is truncated if too
 * long. */
struct fps_platform fps_platform_of(const char *version, const char *cpu);
